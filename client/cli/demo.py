"""`covey demo`: a real federation on this machine."""

import json
import logging
import os
import time
from pathlib import Path
from typing import Any

import click
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from covey.client.base.protocol_names import PROTOCOLS
from covey.client.cli.options import ENGINE, PATH, json_option

_FORMATS = {"proof_gas": ",", "score": ".3f", "accuracy": ".1%"}


@click.command(context_settings={"show_default": True})
@click.option("--parties", type=click.IntRange(2, 100), default=6, help="One process each.")
@click.option(
    "--rounds", type=click.IntRange(1, 60), default=3, help="Relay: turns each, or 4 sums."
)
@click.option("--chain", "engine", type=ENGINE, default="anvil")
@click.option("--protocol", type=click.Choice(PROTOCOLS), default="exchange")
@click.option("--model", type=click.Choice(["mlp", "lenet", "resnet"]), help="[mlp; relay: lenet]")
@click.option("--data", type=PATH, help="A folder of IDX files, in place of 5,000 MNIST digits.")
@click.option("--attack", metavar="shuffle-labels:COUNT", help="Relay: members that sabotage.")
@click.option("--partners", type=click.Choice(["all", "one"]), help="Relay: [all; attack: one]")
@click.option("--out", type=PATH, default="covey-demo", help="For models, report and logs.")
@json_option
def command(protocol: str, out: Path, as_json: bool, **options: Any) -> None:
    """Start a chain, deploy, and run an organizer and parties on handwritten digits."""
    logging.getLogger("covey").setLevel(logging.WARNING)
    # The parties need the cores, and idle threads of torch would spin on them.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    from covey.client.demo import exchange, relay
    from covey.client.demo.common import HELD_OUT, Demo

    display = _Display(Console(stderr=as_json, highlight=False, markup=False))
    with display.status:
        if protocol == "exchange":
            result = exchange.run_demo(Demo(out, display.begin, display.show_round, **options))
            compared = f"{result['alone_accuracy']:.1%} alone"
        else:
            result = relay.run_demo(Demo(out, display.begin, display.show_verdict, **options))
            verdicts = [proposal["accepted"] for proposal in result["proposals"]]
            compared = f"with {sum(verdicts)} of {len(verdicts)} proposals accepted"
    display.begin("Done")
    for number, proved in enumerate(result.get("results", ()), start=1):
        display.show_result(number, proved)
    together = f"Accuracy on {HELD_OUT:,} held-out images: {result['final_accuracy']:.1%} together"
    display.console.print(f"{together}, {compared}.", style="bold", soft_wrap=True)
    display.console.print(f"The results are in {out}.", soft_wrap=True)
    if as_json:
        click.echo(json.dumps(result))


class _Display:
    """Shows the demo's progress: with a spinner on a terminal, and as plain lines elsewhere."""

    def __init__(self, console: Console) -> None:
        self.console, self.status = console, console.status("")
        self._start, self._activity = time.monotonic(), ""

    def begin(self, activity: str, detail: str = "") -> None:
        """Show an activity on a line that stays, and its detail while it lasts."""
        if activity != self._activity:
            seconds, self._activity = time.monotonic() - self._start, activity
            self.console.print(f"{seconds:5.0f} s  {activity}", soft_wrap=True)
        self.status.update(Text(detail))

    def show_round(self, played: dict[str, Any]) -> None:
        title = "Closing round" if played["closing"] else f"Round {played['round']}"
        names = [name.replace("_", " ").capitalize() for name in played["parties"][0]]
        table = Table(*(Column(name, justify="right") for name in names))
        table.title = f"{title}: mean accuracy {played['mean_accuracy']:.1%}"
        for party in played["parties"]:
            cells = ((value, _FORMATS.get(name, "")) for name, value in party.items())
            table.add_row(*("" if value is None else format(value, form) for value, form in cells))
        self.console.print(table)

    def show_result(self, member: int, result: dict[str, Any]) -> None:
        outcome = result["why_none"] or (
            f"proved an accuracy of {result['metrics']['accuracy']:.0%} "
            f"on {result['examples']} sealed images"
        )
        self.console.print(f"Member {member}: {outcome}.", soft_wrap=True)

    def show_verdict(self, proposal: dict[str, Any]) -> None:
        who = "try {try}, member {partner}" if proposal["partner"] else "hidden sum"
        turn = ("Round {round}, " + who).format_map(proposal)
        labels = "" if proposal["honest"] else " (shuffled labels)"
        verdict = ("accepted", "green") if proposal["accepted"] else ("refused", "red")
        self.console.print(Text.assemble(f"{turn}{labels}: ", verdict), soft_wrap=True)
