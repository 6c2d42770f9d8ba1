"""Run real federations with sites that need help, and compare each site with training alone.

Usage: python -m scripts.check_weak_sites [--seeds 3] [CASE...]
"""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np
from sklearn.datasets import load_digits, make_classification

from covey.client.data.examples import RawData
from covey.client.data.writers import write_csv
from covey.client.exchange import commands
from covey.client.run import members
from covey.client.run.local import LocalFederation
from covey.client.simulation.baselines import alone
from covey.client.simulation.run import world_maker
from covey.client.simulation.settings import Simulation
from covey.client.simulation.workers import INLINE


@dataclass(frozen=True)
class Case:
    """`late` is a site that is admitted after the second round. `weak` are those that must gain."""

    sites: list[RawData]
    pool: RawData
    test: RawData
    weak: list[int]
    settings: dict[str, Any] = field(default_factory=dict)
    late: int | None = None


def _table(x: np.ndarray, y: np.ndarray) -> RawData:
    return RawData(x, y.astype(str), tuple(f"x{at}" for at in range(x.shape[1])), "a sample")


def one_class_and_late(seed: int) -> Case:
    """Two usual sites, one with the threes alone, and a late one with 60 examples."""
    x, y = load_digits(return_X_y=True)
    order = np.random.default_rng(seed).permutation(len(y))
    pool, test, first, second, late, rest = np.split(order, [400, 800, 1100, 1400, 1460])
    sites = [_table(x[rows], y[rows]) for rows in (first, second, rest[y[rest] == 3], late)]
    return Case(sites, _table(x[pool], y[pool]), _table(x[test], y[test]), [2, 3], late=3)


def rare_class(settings: dict[str, Any], seed: int) -> Case:
    """Four sites of 1,000 examples, of which 5% are positive."""
    x, y = make_classification(10_000, n_informative=8, weights=[0.95], flip_y=0, random_state=seed)
    *sites, pool, test = map(
        _table, *(np.split(each, [1000, 2000, 3000, 4000, 6000]) for each in (x, y))
    )
    return Case(sites, pool, test, [0, 1, 2, 3], settings)


CASES: dict[str, Callable[[int], Case]] = {
    "one-class-and-late": one_class_and_late,
    "rare-unbalanced": partial(rare_class, {"training": {"balance_classes": False}}),
    "rare-private": partial(rare_class, {"privacy": {"epsilon": 8, "delta": 1e-5}}),
}


def compare(case: Case, rounds: int, folder: Path) -> list[tuple[float, float]]:
    """Each site's balanced accuracy on the test table, in the federation and alone."""
    settings = {"exchange": {"rounds": rounds}, **case.settings}
    with LocalFederation(folder, "anvil", settings, "mlp", case.pool, case.sites, 14) as local:
        project, federation = local.project, (local.chain, local.address)
        late = [] if case.late is None else [local.parties[case.late]]
        members.remove(project, local.organizer, *late)
        local.start()
        if late:
            local.wait(
                lambda: (now := commands.progress(*federation)).round >= 2 and now.phase != "open"
            )
            members.admit(project, local.organizer, *late)
        local.finish()
        models = [
            commands.final_model(project, *federation, party, project.state_path(party)).module
            for party in local.parties
        ]
        write_csv(test := folder / "test.csv", case.test, "label")
        files = {"sites": local.share_files, "pool": local.pool_file, "test": test}
        make_world = world_maker(Simulation.from_names({"project": project.folder, **files}))
        together = [make_world().measure(model, rounds) for model in models]
        return [
            (first.metrics["balanced_accuracy"], second.metrics["balanced_accuracy"])
            for first, second in zip(together, alone(make_world, INLINE)[-1].values(), strict=True)
        ]


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(CASES)))
@click.option("--seeds", default=3, show_default=True)
@click.option("--rounds", default=6, show_default=True)
def main(names: tuple[str, ...], seeds: int, rounds: int) -> None:
    failed = []
    for name in names or CASES:
        cases, results = [CASES[name](seed) for seed in range(seeds)], []
        for case in cases:
            with tempfile.TemporaryDirectory(prefix="covey-weak-") as folder:
                results.append(compare(case, rounds, Path(folder)))
        for site, (together, by_itself) in enumerate(np.mean(results, axis=0)):
            click.echo(f"{name}, site {site + 1}: {together:.1%}, and {by_itself:.1%} alone")
            if site in cases[0].weak and together <= by_itself:
                failed.append(f"{name}, site {site + 1}")
    if failed:
        raise click.ClickException(f"no better than alone: {'; '.join(failed)}")


if __name__ == "__main__":
    main()
