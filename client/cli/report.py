"""`covey report`: one HTML page about a federation."""

from pathlib import Path

import click

from covey.client.cli.observer import federation_options
from covey.client.cli.options import FILE
from covey.client.run.observer import Observer


@click.command()
@federation_options
@click.option(
    "--out", type=FILE, default="report.html", show_default=True, help="The page to write."
)
def command(observer: Observer, out: Path) -> None:
    """Write one self-contained page about the federation at ADDRESS. Needs no key."""
    observer.report(out)
    click.echo(f"Wrote {out}.")
