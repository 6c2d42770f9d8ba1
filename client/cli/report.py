"""`covey report`: one HTML page about a federation."""

from pathlib import Path

import click

from covey.client.chain.connection import Chain
from covey.client.cli.observer import federation_options
from covey.client.cli.options import FILE
from covey.client.run.report import write_report


@click.command()
@federation_options
@click.option(
    "--out", type=FILE, default="report.html", show_default=True, help="The page to write."
)
def command(chain: Chain, address: str, out: Path) -> None:
    """Write one self-contained page about the federation at ADDRESS. Needs no key."""
    write_report(chain, address, out)
    click.echo(f"Wrote {out}.")
