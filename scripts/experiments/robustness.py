"""Experiments on the merge, against attackers and on hard splits."""

import math
from dataclasses import replace
from statistics import fmean
from typing import Any
from unittest.mock import patch

from covey.client.simulation.workers import open_workers
from covey.coalition.merge import columns
from scripts.experiments.exchange import SPLITS
from scripts.experiments.lab import Lab, percent, print_table

_FACTORS = (1.2, 2.9)
_SMALL_CNN = {"model": "lenet", "examples": 12_000}


def inflation(lab: Lab) -> None:
    """Inflated scales over 25 rounds of five epochs, on the sample of digits."""

    def row(attackers: int, parties: int) -> list[object]:
        common = {"data": "digits", "parties": parties, "rounds": 25, "epochs": 5}
        runs = [lab.run(**common, curve_examples=32, attack=f"absent:{attackers}")] + [
            lab.run(**common, curve_examples=32, attack=f"inflate:{attackers}", factor=factor)
            for factor in _FACTORS
        ]
        return [f"{attackers} of {parties}", *map(percent, runs)]

    header = ["Attackers", "Absent", *(f"Factor {factor}" for factor in _FACTORS)]
    print_table(header, (row(*case) for case in ((1, 3), (2, 3), (2, 5), (3, 7))))


def backdoors(lab: Lab) -> None:
    _print_backdoors(lab, [("backdoor", split, {}) for split in SPLITS])


def other_backdoors(lab: Lab) -> None:
    networks = {"blended-backdoor": {}, "adaptive-backdoor": {}, "backdoor": _SMALL_CNN}
    _print_backdoors(lab, [(kind, "iid", network) for kind, network in networks.items()])


def _print_backdoors(lab: Lab, cases: list[tuple[str, str, dict[str, Any]]]) -> None:
    def row(kind: str, split: str, network: dict[str, Any]) -> list[object]:
        runs = lab.run(attack=f"{kind}:6", split=split, rounds=10, curve_examples=32, **network)
        worst = 100 * max(one["backdoor_success"]["covey"] for one in runs)
        success = percent(runs, of="backdoor_success")
        return [kind, split, network.get("model", "mlp"), percent(runs), success, worst]

    header = ["Attack", "Split", "Network", "Accuracy", "Trigger works on", "In the worst seed"]
    print_table(header, (row(*case) for case in cases))


def flipped_labels(lab: Lab) -> None:
    def recall(split: str, **attack: str) -> float:
        runs = lab.run(split=split, **attack)
        return float(100 * fmean(one["recall"]["covey"]["7"] for one in runs))

    rows = ([split, recall(split), recall(split, attack="flip-labels:6")] for split in SPLITS)
    print_table(["Split", "Recall of 7, no attack", "Six label 7 as 1"], rows)


def defence_cost(lab: Lab) -> None:
    """Accuracy without attackers, with and without the test of columns. No setting turns it off."""

    def row(split: str) -> list[object]:
        with open_workers(1) as inline, patch.object(columns, "_LEAST_EXCESS", math.inf):
            undefended = replace(lab, folder=lab.folder / "all-columns", workers=inline)
            without = percent(undefended.run(split=split))
        return [split, percent(lab.run(split=split)), without]

    print_table(["Split", "Default", "Every column counts"], map(row, SPLITS))


def collapse(lab: Lab) -> None:
    """Six parties with LeNet-5 and few images, whose training is erratic."""
    case = {"model": "lenet", "parties": 6, "rounds": 10, "split": "dirichlet:0.3"}
    runs = lab.run(
        **case, data=str(lab.fashion), examples=6000, curve_examples=32, baselines="alone,fedavg"
    )
    finals = [one["accuracy_by_party"] for one in runs]
    pairs = [(one["covey"][party], one["alone"][party]) for one in finals for party in one["covey"]]
    worst, least_gain = min(pairs)[0], min(covey - alone for covey, alone in pairs)
    means = (percent(runs, method) for method in ("covey", "alone", "fedavg"))
    header = ["Covey", "Alone", "FedAvg", "Worst party", "Least gain over alone"]
    print_table(header, [[*means, 100 * worst, 100 * least_gain]])


def two_classes(lab: Lab) -> None:
    methods = ("covey", "fedavg", "fedavg-momentum")
    runs = lab.run(data=str(lab.fashion), split="classes:2", baselines=",".join(methods[1:]))
    print_table(methods, [[percent(runs, method) for method in methods]])
