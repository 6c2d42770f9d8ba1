"""For each relation of the tallies, a prover that publishes false ones and that only it stops."""

import numpy as np
import pytest

from covey.prover.network.inference import run
from covey.prover.network.weights import weight_cells
from covey.prover.tallies.counting import tally
from covey.prover.tallies.scorecard import Scorecard
from covey.prover.tallies.task import Task
from tests.prover.networks import perceptron
from tests.prover.proof.cheats import batch_of, model_of
from tests.prover.tallies.cheats import TallyCheat, adding, setting
from tests.prover.tallies.test_proved import scaled

# The logits are x - 2, 3 - x and 0, as far as the task has outputs.
INPUTS = batch_of([1], [4], [2], [4], [3])
CLASSES, BINARY = Task("class", 3), Task("class", 2)
ANSWERS, TARGETS = np.array([1, 0, 0, 1, 1]), np.array([-1, 3, 0, 1, 1.5])
CASES = {
    "classes": (CLASSES, 3, np.array([1, 0, 2, 1, 0]), "balanced_accuracy"),
    "two classes": (BINARY, 1, ANSWERS, "balanced_accuracy"),
    "labels": (Task("labels", 2), 2, np.stack([ANSWERS, [0] * 5], axis=1), "balanced_accuracy"),
    "auc": (BINARY, 1, ANSWERS, "auc"),
    "survival": (Task("survival"), 1, np.stack([[3, 1, 4, 2, 2], ANSWERS], axis=1), "c_index"),
    "number": (Task("number"), 1, TARGETS, "r2"),
    "bad number": (Task("number"), 1, TARGETS / 8, "r2"),
}


def cheat_on(srs, case, sealed=False, weight_power=None):
    task, width, labels, metric = CASES[case]
    parameters = {1: (np.array([[1], [-1], [0]])[:width], np.array([-2, 3, 0])[:width])}
    model = scaled(model_of(perceptron(1, width), parameters), 1.0)
    return TallyCheat(srs, model, INPUTS, labels, Scorecard(task, (metric,), sealed), weight_power)


def squares(case):
    task, _, targets, metric = CASES[case]
    return tally(task, metric, INPUTS.reshape(-1, 1).astype(int) - 2, targets)


def swapping(first, second):
    def change(values):
        values[0, 0, [first, second]] = values[0, 0, [second, first]]

    return change


# The case, whether it is sealed, the one relation in the way, and the tensors that are changed.
FORGERIES = [
    ("classes", False, "missed", {"missed": setting(0, 8)}),
    ("classes", False, "winner has no lead", {"winner": setting([0, 1], [3, 8])}),
    ("two classes", False, "logits", {"logits": adding(2)}),
    ("two classes", False, "answers", {"answers": adding(2)}),
    ("two classes", False, "wrong by class 0", {"wrong by class": adding(-1)}),
    ("two classes", False, "wrong by class 1", {"wrong by class": adding(-1, 1)}),
    ("two classes", False, "examples by class 0", {"examples by class": adding(1)}),
    ("two classes", False, "examples by class 1", {"examples by class": adding(1, 1)}),
    *(
        ("labels", False, f"{name} {truth}s", {f"{name} {truth}s": adding(amount)})
        for name, amount in (("wrong", -1), ("true", 1), ("any", -256))
        for truth in (0, 1)
    ),
    ("auc", False, "keys 0", {"keys": adding(9 << 16)}),
    ("auc", False, "keys 1", {"keys": adding(-9 << 16, 5)}),
    ("auc", False, "sorted sum", {"sorted": adding(255, 4)}),
    ("auc", False, "drops", {"sorted": swapping(0, 1)}),
    ("auc", False, "lower", {"lower": adding(1, 1)}),
    ("auc", False, "pairs", {"pairs": adding(1)}),
    ("auc", False, "positives", {"positives": adding(1)}),
    ("survival", False, "order from bit", {"order from bit": adding(-2)}),
    ("survival", False, "earlier", {"earlier": setting(0, 8)}),
    ("survival", False, "keys 2", {"keys": adding(1 << 16, 38)}),
    ("survival", False, "keys 3", {"keys": adding(-1 << 16, 49)}),
    ("number", False, "errors", {"errors": adding(1 << 39, 1)}),
    ("number", False, "targets' sum", {"targets' sum": adding(-1)}),
    ("number", True, "r2 totals", {"r2 totals": adding(1 << 90)}),
    ("number", True, "r2 misses", {"r2 misses": setting(0)}),
    ("number", True, "r2 is clipped", {"r2 clipped": setting(0)}),
    ("bad number", True, "r2 room", {"r2 clipped": setting(*squares("bad number").misses)}),
    ("number", True, "r2 excess", {"r2 clipped": setting(11 * squares("number").totals[0])}),
    ("number", True, "r2 share slack", {"r2 share": adding(-1 << 28)}),
    ("auc", True, "auc present", {"auc present": setting(0)}),
    (
        "auc",
        True,
        "auc share remainder",
        {"auc share": setting(0), "auc share remainder": setting(0)},
    ),
    ("auc", True, "auc counted", {"auc counted": adding(1)}),
    ("auc", True, "auc defined", {"auc defined": setting(0)}),
    (
        "auc",
        True,
        "auc rounded remainder",
        {"auc rounded": adding(-1), "auc rounded remainder": setting(0)},
    ),
    ("auc", True, "auc rounded slack", {"auc rounded": adding(-1)}),
    ("two classes", True, "labels are bits", {"labels": setting(2, 3)}),
    ("survival", True, "events are bits", {"events": setting(2, 1)}),
    ("survival", True, "order are bits", {"order": setting(2)}),
    ("classes", True, "one class", {"labels": setting(1, 0)}),
]


@pytest.mark.parametrize(
    ("case", "sealed", "relation", "changes"), FORGERIES, ids=[row[2] for row in FORGERIES]
)
def test_only_its_relation_stops_a_false_tally(verifiers, srs, case, sealed, relation, changes):
    cheat = cheat_on(srs, case, sealed)
    true = cheat.outputs()
    cheat.changes = changes
    assert cheat.outputs() not in (true, None)
    verifiers.stop(cheat, relation)


def test_rejects_helpers_that_hide_a_false_sorted_copy(verifiers, srs):
    cheat = cheat_on(srs, "auc")
    cheat.changes, cheat.zero_helpers = {"sorted": adding(255, 4)}, True
    verifiers.stop(cheat, "sorted helpers")


@pytest.mark.parametrize(("case", "sealed"), [("classes", False), ("number", True)])
@pytest.mark.parametrize("part", ["misses", "totals"])
def test_rejects_other_numbers_than_those_counted(verifiers, srs, case, sealed, part):
    cheat, relation = cheat_on(srs, case, sealed), f"{CASES[case][-1]} {part} published"
    cheat.added_to_outputs = {relation: 1}
    verifiers.stop(cheat, relation)


def test_rejects_a_sealed_input_that_is_no_byte(verifiers, srs):
    cheat = cheat_on(srs, "two classes", sealed=True)
    true = cheat.outputs()
    cheat.codes, cheat.changes = {3: -3}, {"logits": adding(-6, 4)}
    assert cheat.outputs() != true
    verifiers.stop(cheat, "data range sum")


def test_rejects_a_copy_of_other_weights_than_the_committed_ones(verifiers, srs):
    committed, better = (model_of(perceptron(300, 1), {1: (sign, 0)}) for sign in (-1, 1))
    inputs, card = np.ones((1, 300, 1, 1), np.uint8), Scorecard(BINARY, ("accuracy",), True)
    cheat = TallyCheat(srs, committed, inputs, np.ones(1), card, weight_power=8)
    true, cheat.trace = cheat.outputs(), run(better, inputs)
    cheat.changes = {"weights' copy": setting(weight_cells(better, 8), slice(None))}
    assert cheat.outputs() != true
    verifiers.stop(cheat, "weights' copy")
