"""`covey meeting`: a meeting point of its own, which anyone can run."""

import signal
from typing import Any

import click

from covey.client.cli.observer import federation_options
from covey.client.cli.options import EXISTING_FILE
from covey.client.run.hosting import meeting_point
from covey.client.run.observer import Observer


@click.command(context_settings={"show_default": True})
@federation_options
@click.option("--listen", default="127.0.0.1:8546", metavar="HOST:PORT")
@click.option(
    "--tls-certificate", type=EXISTING_FILE, help="Serve HTTPS with this PEM certificate."
)
@click.option("--tls-key", type=EXISTING_FILE, help="The certificate's key, if its file lacks it.")
def command(observer: Observer, **serving: Any) -> None:
    """Pass on the calls of a federation's members until stopped. It needs no key.

    Without a certificate it speaks plain HTTP, for a reverse proxy that adds TLS.
    """
    with meeting_point(observer, **serving) as url:
        click.echo(f"The meeting point is at {url}")
        while True:
            signal.pause()
