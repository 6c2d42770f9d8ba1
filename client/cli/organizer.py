"""`covey organizer`: run a federation's rounds."""

from pathlib import Path

import click

from covey.client.cli.options import project_options
from covey.client.cli.passphrase import load_key, passphrase_option
from covey.client.federation.member import open_member
from covey.client.project.folder import Project
from covey.client.run.protocols import commands_of


@click.command()
@project_options
@passphrase_option
def command(project: Project, passphrase_file: Path | None) -> None:
    """Run the organizer until the federation ends. After a crash, run the same command again."""
    with open_member(project, load_key(project.key_file, passphrase_file)) as member:
        commands_of(member.manifest.protocol).run_organizer(member)
