"""`covey init`: a new project folder."""

from pathlib import Path

import click

from covey.client.base.protocol_names import PROTOCOLS
from covey.client.cli.options import PATH
from covey.client.data.samples import SAMPLES
from covey.client.project.folder import CONFIG_NAME
from covey.client.project.scaffold import sample_data, share_path, template, write_project


@click.command()
@click.argument("folder", metavar="DIR", type=PATH)
@click.option(
    "--example",
    type=click.Choice([*SAMPLES, "none"]),
    default="digits",
    show_default=True,
    help="Sample data for a pool and three parties.",
)
@click.option("--protocol", type=click.Choice(PROTOCOLS), default="exchange", show_default=True)
def command(folder: Path, example: str, protocol: str) -> None:
    """Write a project into DIR: covey.toml, model.py and sample data."""
    pool, shares = (None, []) if example == "none" else sample_data(example)
    write_project(folder, {"protocol": protocol}, template("model.py"), pool, shares)
    if not shares:
        click.echo(f"Wrote {folder}. Name your data in {folder / CONFIG_NAME}.")
        return
    setup = "  covey setup new --power 16 -o setup.srs\n" if protocol == "exchange" else ""
    click.echo(
        f"Wrote {folder}. To try it on this machine, run there:\n"
        "  read -rs COVEY_PASSPHRASE; export COVEY_PASSPHRASE\n"
        f"  covey key new\n{setup}"
        "  covey chain &\n"
        "  covey deploy\n"
        "  covey members admit $(covey key new a.key.json) $(covey key new b.key.json)\n"
        "  covey organizer &\n"
        "  covey party --key a.key.json --yes &\n"
        f"  covey party --key b.key.json --yes --data {share_path(2, shares[1])}"
    )
