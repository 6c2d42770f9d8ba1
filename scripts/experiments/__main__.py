from collections.abc import Callable
from functools import partial
from pathlib import Path

import click

from covey.client.simulation.workers import open_workers
from scripts.experiments import cost, exchange, relay, robustness, weak_sites
from scripts.experiments.lab import Lab


@click.command()
@click.argument("name")
@click.option("--data", type=click.Path(exists=True, path_type=Path), required=True, help="MNIST.")
@click.option("--fashion", type=Path, default="fashion-mnist", help="Fashion-MNIST, for some.")
@click.option("--seeds", default=3)
@click.option("--epochs", default=20, help="On each lot, in the relay's experiments.")
@click.option("--model", default="tclearn", help="For the relay's experiments.")
@click.option("--workers", type=int)
@click.option("--out", type=Path, default="build/experiments")
def main(
    name: str,
    data: Path,
    fashion: Path,
    seeds: int,
    epochs: int,
    model: str,
    workers: int | None,
    out: Path,
) -> None:
    """Print the table of one experiment of docs/results.md, and draw its plot."""
    experiments: dict[str, Callable[[Lab], None]] = {
        "accuracy": exchange.accuracy,
        "attacks": exchange.attacks,
        "inflation": robustness.inflation,
        "backdoors": robustness.backdoors,
        "other-backdoors": robustness.other_backdoors,
        "flipped-labels": robustness.flipped_labels,
        "defence-cost": robustness.defence_cost,
        "collapse": robustness.collapse,
        "two-classes": robustness.two_classes,
        "weak-sites": weak_sites.weak_sites,
        "coalition-paper": exchange.coalition_paper,
        "thesis-table": partial(relay.thesis_table, epochs=epochs, model=model),
        "wrong-data": partial(relay.wrong_data, epochs=epochs, model=model),
        "cost": cost.cost,
    }
    if name not in experiments:
        raise click.UsageError(f"NAME is one of {', '.join(experiments)}")
    with open_workers(workers) as pool:
        experiments[name](Lab(data.resolve(), fashion.resolve(), seeds, out, pool))


if __name__ == "__main__":
    main()
