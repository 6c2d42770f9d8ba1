"""What `simulate` and `sweep` share."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import click
from rich.console import Console
from rich.progress import Progress

from covey.client.cli.options import json_option, label_options
from covey.client.simulation.settings import ATTACKS, BASELINES, Simulation

_SETTINGS = {
    "data": ("PATH", "A data file or folder, or an example of `covey init`."),
    "test": ("FILE", "Examples to measure on.  [default: a fifth of the data]"),
    "pool": ("FILE", "The organizer's test pool.  [default: drawn from the data]"),
    "protocol": ("NAME", "exchange or relay."),
    "model": ("NAME", "mlp, linear, lenet, resnet, tclearn, or a model.py."),
    "encoder": ("NAME", "A pretrained encoder: on the hub, a folder, or FILE.py:FUNCTION."),
    "parties": ("N", "How many parties."),
    "rounds": ("N", "How many rounds; a relay of sums stops by itself, by default."),
    "epochs": ("N", "Epochs of local training in a round.  [default: 2]"),
    "split": ("KIND", "iid, dirichlet:ALPHA, classes:COUNT or unequal:SIGMA."),
    "share": ("FRACTION", "The part of a model that one peer may take.  [default: 0.5]"),
    "coalitions": ("N", "How many coalitions.  [default: one for ten parties]"),
    "attack": (
        "KIND:COUNT",
        f"{', '.join(ATTACKS['exchange'])}; in a relay, also reverse and lie.",
    ),
    "baselines": ("LIST", f"Any of {', '.join(BASELINES)}, or none.  [default: alone,fedavg]"),
    "seed": ("N", "The same seed gives the same result."),
}


def simulation_options(command: Callable[..., None]) -> Callable[..., None]:
    options: list[Callable[[Callable[..., None]], Callable[..., None]]] = [
        click.option(
            "--project", "-C", metavar="DIR", help="Take this project's model, settings and data."
        ),
        click.option(
            "--site", "sites", metavar="FILE", multiple=True, help="One party's data; give each."
        ),
        label_options,
    ]
    options += [
        click.option(f"--{name}", metavar=metavar, help=text + _default(name))
        for name, (metavar, text) in _SETTINGS.items()
    ]
    options += [
        click.option(
            "--set",
            "others",
            metavar="NAME=VALUE",
            multiple=True,
            help="Any other setting, such as merge.rule=mean or training.learning_rate=0.01.",
        ),
        click.option("--workers", type=click.IntRange(1), help="[default: one for each core]"),
        click.option("--ray", metavar="ADDRESS", help="Run on this Ray cluster."),
        json_option,
    ]
    for option in reversed(options):
        command = option(command)
    return command


def _default(name: str) -> str:
    field = Simulation.model_fields.get(name)
    return f"  [default: {field.default}]" if field and isinstance(field.default, int | str) else ""


def assignments(pairs: Sequence[str]) -> dict[str, str]:
    if odd := [pair for pair in pairs if "=" not in pair]:
        raise click.UsageError(f"{odd[0]!r} is not of the form NAME=VALUE")
    return dict(pair.split("=", 1) for pair in pairs)


@contextmanager
def progress_bar(title: str, total: int) -> Iterator[Callable[[int], None]]:
    # Redrawn on each advance and not by a thread, since the workers are forked inside this block.
    with Progress(console=Console(stderr=True), transient=True, auto_refresh=False) as progress:
        task = progress.add_task(title, total=total)
        yield lambda done: progress.update(task, advance=done, refresh=True)
