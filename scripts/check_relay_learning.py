"""Hold a relay of parallel partners to FedAvg with momentum, and to its results without attackers.

Usage: python -m scripts.check_relay_learning [--seeds 1] FOLDER...

Each folder has four IDX files, as MNIST's does. Ten members share 20,000 of its training images and
train the default perceptron until the votes stop the relay. FedAvg gets as many rounds.
"""

from pathlib import Path
from statistics import fmean
from typing import Any

import click

from covey.client.simulation.run import run_simulation

_RELAY: dict[str, Any] = {
    "protocol": "relay",
    "parties": 10,
    "examples": 20_000,
    "factor": 10,
    "curve_examples": 200,
}
_SPLITS = ("iid", "dirichlet:0.3")
_ATTACKS = ("shuffle-labels", "reverse", "inflate", "backdoor")
_BASELINE = "fedavg-momentum"
# In points of accuracy, and the last in percent of the images that carry the patch.
_MOST_BEHIND, _MOST_HARM, _MOST_BACKDOOR = 0.5, 1.5, 10


def shortfalls(folder: Path, split: str, seeds: int) -> list[str]:
    """Print one data set's results under one split, and name those that miss their limit."""

    def run(attack: str | None, baselines: str = "none") -> list[dict[str, Any]]:
        settings: dict[str, Any] = _RELAY | {"data": folder, "split": split, "baselines": baselines}
        runs = [
            run_simulation(**settings, attack=attack and f"{attack}:2", seed=seed).summary()
            for seed in range(seeds)
        ]
        rounds = fmean(one["proposals"]["sums"]["made"] for one in runs)
        click.echo(f"{name}, {attack or 'no attack'}: {_mean(runs):.2f} in {rounds:.0f} rounds")
        return runs

    name = f"{folder.name}, {split}"
    honest = run(None, _BASELINE)
    click.echo(f"{name}, {_BASELINE}: {_mean(honest, method=_BASELINE):.2f}")
    holds = {_BASELINE: _mean(honest, method=_BASELINE) - _mean(honest) <= _MOST_BEHIND}
    absent = _mean(run("absent"))
    for attack in _ATTACKS:
        runs = run(attack)
        holds[attack] = absent - _mean(runs) <= _MOST_HARM
        if attack == "backdoor":
            success = _mean(runs, "backdoor_success")
            click.echo(f"{name}, the patch works on {success:.1f}%")
            holds["the patch"] = success <= _MOST_BACKDOOR
    return [f"{name}, {what}" for what, held in holds.items() if not held]


def _mean(runs: list[dict[str, Any]], measure: str = "accuracy", method: str = "covey") -> float:
    return 100 * fmean(one[measure][method] for one in runs)


@click.command()
@click.argument("folders", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--split", "splits", multiple=True, default=_SPLITS, show_default=True)
@click.option("--seeds", default=1, show_default=True)
def main(folders: tuple[Path, ...], splits: tuple[str, ...], seeds: int) -> None:
    missed = [one for split in splits for at in folders for one in shortfalls(at, split, seeds)]
    if missed:
        raise click.ClickException(f"beyond the limit: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
