"""`covey demo`: a real federation on this machine."""

import json
import logging
import os
from pathlib import Path
from typing import Any

import click
from rich.console import Console

from covey.client.base.protocol_names import PROTOCOLS
from covey.client.cli.options import ENGINE, PATH, json_option
from covey.client.demo.options import DemoOptions


@click.command(context_settings={"show_default": True})
@click.option("--parties", type=click.IntRange(2, 100), help="One process each.  [default: 6]")
@click.option("--rounds", type=click.IntRange(1, 60), help="Relay: turns each.  [default: 3]")
@click.option("--chain", "engine", type=ENGINE, default="anvil")
@click.option("--protocol", type=click.Choice(PROTOCOLS), default="exchange")
@click.option("--model", type=click.Choice(["mlp", "lenet", "resnet"]), help="[mlp; relay: lenet]")
@click.option("--data", type=PATH, help="A folder of IDX files, in place of 5,000 MNIST digits.")
@click.option("--attack", metavar="shuffle-labels:COUNT", help="Relay: members that sabotage.")
@click.option("--out", type=PATH, default="covey-demo", help="For models, report and logs.")
@json_option
def command(protocol: str, out: Path, as_json: bool, **options: Any) -> None:
    """Start a chain, deploy, and run an organizer and parties on handwritten digits."""
    console = Console(stderr=as_json, highlight=False)
    logging.getLogger("covey").setLevel(logging.WARNING)
    # The parties need the cores, and idle threads of torch would spin on them.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    if protocol == "exchange":
        from covey.client.demo.exchange import run_demo
    else:
        from covey.client.demo.relay import run_demo
    result = run_demo(DemoOptions(out=out, **options), console)
    console.print(f"The results are in {out}.", markup=False, soft_wrap=True)
    if as_json:
        click.echo(json.dumps(result))
