"""Experiments on the exchange protocol."""

from collections.abc import Callable
from typing import Any

import numpy as np

from covey.client.simulation.run import simulate, world_maker
from covey.client.simulation.settings import BASELINES, Simulation
from scripts.experiments.lab import PAPER, Lab, percent, plot, print_table

SPLITS = ("iid", "dirichlet:0.3")


def accuracy(lab: Lab) -> None:
    """Covey against every baseline."""
    runs = {split: lab.run(split=split, baselines=",".join(BASELINES)) for split in SPLITS}
    methods = ("covey", *BASELINES)
    rows = ([split, *(percent(found, name) for name in methods)] for split, found in runs.items())
    print_table(["Split", *methods], rows)
    with plot("accuracy", len(SPLITS)) as panels:
        for panel, (split, found) in zip(panels, runs.items(), strict=True):
            for name in methods:
                curve = 100 * np.mean([one["accuracy_by_round"][name] for one in found], axis=0)
                panel.plot(range(1, len(curve) + 1), curve, marker="o", label=name)
            panel.set(title=split, xlabel="Round", ylabel="Accuracy (%)", xticks=range(1, 6))
        panels[0].legend(frameon=False, ncols=2, fontsize="small")


def attacks(lab: Lab) -> None:
    """Six of 30 attack the default merge."""

    def row(kind: str) -> list[object]:
        return [kind, *(percent(lab.run(split=split, attack=f"{kind}:6")) for split in SPLITS)]

    kinds = ("absent", "shuffle-labels", "noise", "permute", "rescale", "free-ride")
    print_table(["Attack", *SPLITS], map(row, kinds))


def coalition_paper(lab: Lab) -> None:
    """Figures 5 to 7 of Thakur and Breslin. Iteration 0 is before any exchange."""
    figures: dict[str, Callable[[Any], Any]] = {
        "Figure 5: mean accuracy (%)": lambda found: found.mean(axis=1),
        "Figure 6: parties below the mean": lambda found: (found.mean(axis=1) > found.T).sum(
            axis=0
        ),
        "Figure 7: those below it at first (%)": lambda found: found[
            :, found[0] < found[0].mean()
        ].mean(axis=1),
    }
    runs = [_iterations(lab, seed) for seed in range(lab.seeds)]
    lines = {
        title: np.array([figure(found) for found in runs]) for title, figure in figures.items()
    }
    rows = ([title, *found.mean(axis=0).tolist()] for title, found in lines.items())
    print_table(["Iteration", *"01234"], rows)
    with plot("coalition-paper", len(lines)) as panels:
        for panel, (title, found) in zip(panels, lines.items(), strict=True):
            panel.plot(found.T, color="lightgrey")
            panel.plot(found.mean(axis=0), marker="o")
            panel.set(title=title, xlabel="Iteration", xticks=range(5))


def _iterations(lab: Lab, seed: int) -> Any:
    """Accuracy in percent, as [iteration, party]."""
    values = {"data": str(lab.mnist), "rounds": 4, "seed": seed, "curve_examples": 10**6, **PAPER}
    curves = simulate(
        world_maker(Simulation.from_names(values | {"baselines": "alone"})), lab.workers
    ).curves
    iterations = (curves["alone"][0], *curves["covey"])
    return 100 * np.array([[found.accuracy for found in one.values()] for one in iterations])
