"""`covey report`: one HTML page about a federation."""

from pathlib import Path

import click

from covey.client.cli.observer import federation_options
from covey.client.cli.options import FILE
from covey.client.run.live_report import live_report
from covey.client.run.observer import Observer


@click.command()
@federation_options
@click.option(
    "--out", type=FILE, default="report.html", show_default=True, help="The page to write."
)
@click.option("--serve", is_flag=True, help="Serve a live page on loopback, and write no file.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="Its port.  [default: any]")
def command(observer: Observer, out: Path, serve: bool, port: int) -> None:
    """Write one self-contained page about the federation at ADDRESS. Needs no key."""
    if not serve:
        observer.report(out)
        click.echo(f"Wrote {out}.")
        return
    with live_report(observer, port) as report:
        click.echo(f"Open {report.url}")
        report.keep_fresh()
