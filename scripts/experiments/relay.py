"""Experiments of Boland's TCLearn thesis, on the relay protocol."""

from statistics import fmean
from typing import Any

from covey.client.simulation.sweep import Summary
from scripts.experiments.lab import Lab, percent, plot, print_table

# Ten members, each with about 2,000 images to train on and 1,000 to test with. The lot sizes are
# a little under the thesis's, so that every member has exactly two lots, or eight.
_MEMBERS = {
    "protocol": "relay",
    "relay.partners": "one",
    "relay.sealed_examples": 0,
    "parties": 10,
    "examples": 30_000,
    "relay.held_out": 1 / 3,
    "rounds": 20,
}
_THESIS = _MEMBERS | {
    "training.balance_classes": False,
    "training.max_gradient_norm": 0,
    "relay.calibrated": False,
    "relay.liars": 0,
    "relay.lot_size": 900,
    "relay.tries": 255,
    "relay.step_size": 1,
    "relay.threshold": 0.4,
}
_CNN = {"model": "tclearn", "training.optimiser": "adadelta", "training.learning_rate": 1}
_METHODS: dict[str, dict[str, Any]] = {
    "t-test, sum of scores": {},
    "t-test, Fisher": {"relay.combiner": "fisher"},
    "loss ratio": {"relay.test": "loss-ratio", "relay.threshold": 0.9},
}
_FRACTIONS = (0.5, 0.2, 0.1, 0.05, 0.02, 0.01, 0.005, 0.002)


def thesis_table(lab: Lab, epochs: int, model: str) -> None:
    """Table 3.4, configuration 4: lots of 1,000 images."""

    def row(name: str) -> list[object]:
        runs = lab.run(
            **_THESIS | _network(model) | _METHODS[name], epochs=epochs, curve_examples=1
        )
        return [name, percent(runs), round(fmean(one["accepted_examples"] for one in runs))]

    print_table(["Method", "Accuracy", "Images accepted"], map(row, _METHODS))


def wrong_data(lab: Lab, epochs: int, model: str) -> None:
    """Section 3.4, configuration 2: lots of 250 images, and one member's labels partly shuffled."""
    settings = (
        _THESIS | _network(model) | {"relay.lot_size": 236, "epochs": epochs, "curve_examples": 1}
    )
    settings |= {"rounds": 8, "attack": "shuffle-labels:1"}
    rates = {}
    for fraction in _FRACTIONS:
        runs = lab.run(**settings, shuffled=fraction)
        rates[100 * fraction] = [
            _accepted(runs, "attackers"),
            _accepted(runs, "honest"),
            percent(runs),
        ]
    header = ["Shuffled (%)", "Its proposals accepted (%)", "The others' (%)", "Accuracy"]
    print_table(header, ([f"{share:g}", *found] for share, found in rates.items()))
    with plot("wrong-data", 2) as (accepted, accuracy):
        wrong, honest, final = zip(*rates.values(), strict=True)
        accepted.semilogx(list(rates), wrong, marker="o", label="member with wrong labels")
        accepted.semilogx(list(rates), honest, marker="o", label="the others")
        accepted.set(xlabel="Labels shuffled (%)", ylabel="Proposals accepted (%)", ylim=0)
        accepted.legend(frameon=False)
        accuracy.semilogx(list(rates), final, marker="o")
        accuracy.set(xlabel="Labels shuffled (%)", ylabel="Final accuracy (%)")


def _network(model: str) -> dict[str, Any]:
    return _CNN if model == "tclearn" else {"model": model, "training.learning_rate": 0.01}


def _accepted(runs: list[Summary], whose: str) -> float:
    accepted, made = (
        sum(one["proposals"][whose][key] for one in runs) for key in ("accepted", "made")
    )
    return float(100 * accepted / made)
