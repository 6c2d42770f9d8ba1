"""`covey deploy`: put a project's federation on chain."""

from pathlib import Path

import click

from covey.client.cli.options import json_option, project_options
from covey.client.cli.passphrase import load_key, passphrase_option
from covey.client.project.folder import Project


@click.command()
@project_options
@passphrase_option
@click.option(
    "--continue",
    "continuing",
    is_flag=True,
    help="Follow the project's federation, which has ended, and start from its models.",
)
@json_option
def command(
    project: Project, passphrase_file: Path | None, continuing: bool, as_json: bool
) -> None:
    """Deploy the contracts, with this key as organizer, and print the federation's address."""
    account = load_key(project.key_file, passphrase_file)
    from covey.client.run.deployment import deploy

    deployment, config = deploy(project, account, continuing=continuing), project.config
    shared = [project.deployment_file.name, config.model.code, config.model.initial_weights]
    shared.append(config.exchange.setup if config.protocol == "exchange" else config.relay.setup)
    click.echo(f"Each party needs covey.toml, {', '.join(map(str, shared))}.", err=True)
    facts = deployment.model_dump_json(exclude={"private", "meeting_authority"})
    click.echo(facts if as_json else deployment.contract)
