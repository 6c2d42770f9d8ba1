"""`covey init`: a new project folder."""

from pathlib import Path

import click

from covey.client.base.protocol_names import PROTOCOLS
from covey.client.cli.options import PATH
from covey.client.project.folder import CONFIG_NAME
from covey.client.run.projects import EXAMPLES, new_project


@click.command()
@click.argument("folder", metavar="DIR", type=PATH)
@click.option(
    "--example",
    type=click.Choice([*EXAMPLES, "none"]),
    default="digits",
    show_default=True,
    help="Sample data for a pool and three parties.",
)
@click.option("--protocol", type=click.Choice(PROTOCOLS), default="exchange", show_default=True)
def command(folder: Path, example: str, protocol: str) -> None:
    """Write a project into DIR: covey.toml, model.py and sample data."""
    project = new_project(folder, example=None if example == "none" else example, protocol=protocol)
    if example == "none":
        click.echo(f"Wrote {folder}. Name your data in {folder / CONFIG_NAME}.")
        return
    second_share = str(project.config.party.data).replace("party-1", "party-2")
    click.echo(
        f"Wrote {folder}. To try it on this machine, run there:\n"
        "  read -rs COVEY_PASSPHRASE; export COVEY_PASSPHRASE\n"
        "  covey key new\n"
        "  covey setup new --power 16 -o setup.srs\n"
        "  covey chain &\n"
        "  covey deploy\n"
        "  covey members admit $(covey key new a.key.json) $(covey key new b.key.json)\n"
        "  covey organizer &\n"
        "  covey party --key a.key.json --yes &\n"
        f"  covey party --key b.key.json --yes --data {second_share}"
    )
