"""Experiments on the exchange protocol."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from covey.client.simulation.run import simulate, stage_for
from covey.client.simulation.settings import ATTACKS, BASELINES, Simulation
from scripts.experiments.lab import PAPER, Lab, percent, plot, print_table

SPLITS = ("iid", "dirichlet:0.3")

# Each step adds to those before it, and the last is the default.
_STEPS: dict[str, dict[str, Any]] = {
    "paper": PAPER,
    "+ fresh start": {"merge.rule": "mean", "training.balance_classes": False},
    "+ balanced classes": {"merge.rule": "mean"},
    "+ robust merge": {"merge.momentum": 0},
    "+ momentum": {},
}
_SMALL = {"data": "digits", "parties": 6, "coalitions": 2, "rounds": 3, "split": "dirichlet:0.3"}
_CASES: dict[str, dict[str, Any]] = {
    "MNIST, IID": {"split": "iid"},
    "MNIST, Dirichlet 0.3": {"split": "dirichlet:0.3"},
    "Digits": _SMALL,
    "Digits, LeNet-5": _SMALL | {"model": "lenet", "test_inputs": 64},
    "Digits, residual": _SMALL | {"model": "resnet", "test_inputs": 64},
    "Digits, 2 classes each": _SMALL | {"split": "classes:2", "parties": 10, "coalitions": 1},
    "Breast cancer": _SMALL | {"data": "breast-cancer"},
}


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
    """Six of 30 attack, against the default and, with one seed, the paper's protocol."""
    kinds = ["absent", *(kind for kind in ATTACKS["exchange"] if kind != "absent")]
    columns = {}
    for rule, settings, bench in ("default", {}, lab), ("paper", PAPER, replace(lab, seeds=1)):
        for split in SPLITS:
            runs = (bench.run(split=split, attack=f"{kind}:6", **settings) for kind in kinds)
            columns[f"{split}, {rule}"] = list(map(percent, runs))
    print_table(["Attack", *columns], zip(kinds, *columns.values(), strict=True))
    with plot("attacks", len(SPLITS)) as panels:
        for panel, split in zip(panels, SPLITS, strict=True):
            for rule, marker in ("default", "o"), ("paper", "x"):
                panel.plot(columns[f"{split}, {rule}"], kinds, marker, label=rule)
            panel.set(title=split, xlabel="Honest parties' accuracy (%)")
            panel.invert_yaxis()
        panels[0].legend(frameon=False)


def choices(lab: Lab) -> None:
    """What each default adds, on several data sets and networks. Full MNIST gets one seed."""

    def row(name: str) -> list[object]:
        case = _CASES[name]
        bench = lab if "data" in case else replace(lab, seeds=1)
        alone = percent(bench.run(**case, baselines="alone"), "alone")
        return [name, alone, *(percent(bench.run(**case, **step)) for step in _STEPS.values())]

    print_table(["Case", "alone", *_STEPS], map(row, _CASES))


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
        stage_for(Simulation.from_names(values | {"baselines": "alone"})), lab.workers
    ).curves
    iterations = (curves["alone"][0], *curves["covey"])
    return 100 * np.array([[found.accuracy for found in one.values()] for one in iterations])
