"""`covey organizer`: run a federation's rounds."""

from pathlib import Path

import click

from covey.client.cli.options import project_options
from covey.client.cli.passphrase import load_key, passphrase_option
from covey.client.project.folder import Project
from covey.client.run.members import run_organizer


@click.command()
@project_options
@passphrase_option
def command(project: Project, passphrase_file: Path | None) -> None:
    """Run the organizer until the federation ends. After a crash, run the same command again."""
    run_organizer(project, load_key(project.key_file, passphrase_file))
