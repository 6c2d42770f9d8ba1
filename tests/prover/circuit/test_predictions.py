"""Cheating provers that claim another class than the network gives."""

import pytest

from tests.prover.networks import perceptron
from tests.prover.proof.cheats import RANGE, Cheat, batch_of, model_of

LOGITS = [(10, 30, 20), (7, 7, 7), (0, 9, 9), (50, 20, 49)]
FIRST, ALL_TIED, TWO_TIED, LAST = range(4)


@pytest.fixture
def cheat():
    """The logits are the inputs."""
    model = model_of(perceptron(3, 3), {1: ([[1, 0, 0], [0, 1, 0], [0, 0, 1]], 0)})
    cheat = Cheat(model, batch_of(*LOGITS))
    assert cheat.outputs.predictions.tolist() == [1, 0, 1, 0]
    return cheat


def claim_class(cheat, sample, label, top, winners):
    """The leads are whatever makes their own relation hold."""
    logits = LOGITS[sample]
    cheat.outputs.predictions[sample] = label
    cheat.put("1.top", (sample,), cheat.get("1.top", sample) + top - max(logits))
    for other, logit in enumerate(logits):
        cheat.put("1.lead", (other, sample), 256 * (top - logit) + other - label)
        cheat.put("1.winner", (other, sample), int(other in winners))


def test_accepts_the_true_class_claimed_as_the_cheats_claim_theirs(verifiers, cheat, srs):
    claim_class(cheat, TWO_TIED, 1, top=9, winners={1})
    verifiers.accept(cheat.prove(srs))


@pytest.mark.parametrize("sample", [FIRST, LAST])
def test_rejects_wrong_class_over_a_true_witness(verifiers, cheat, sample):
    cheat.outputs.predictions[sample] = 2
    verifiers.stop(cheat, "1.leads")


@pytest.mark.parametrize("sample", [FIRST, LAST])
def test_rejects_wrong_class_with_a_negative_lead(verifiers, cheat, sample):
    claim_class(cheat, sample, 2, top=LOGITS[sample][2], winners={2})
    verifiers.stop(cheat, RANGE)


def test_rejects_wrong_class_under_a_raised_top(verifiers, cheat):
    claim_class(cheat, LAST, 2, top=51, winners={2})
    verifiers.stop(cheat, "1.winner has no lead")


@pytest.mark.parametrize("sample", [ALL_TIED, TWO_TIED])
def test_rejects_higher_of_two_tied_classes(verifiers, cheat, sample):
    claim_class(cheat, sample, 2, top=max(LOGITS[sample]), winners={2})
    verifiers.stop(cheat, RANGE)


def test_rejects_higher_of_two_tied_classes_under_a_raised_top(verifiers, cheat):
    claim_class(cheat, TWO_TIED, 2, top=10, winners={2})
    verifiers.stop(cheat, "1.winner has no lead")


def test_rejects_no_winner(verifiers, cheat):
    claim_class(cheat, LAST, 2, top=51, winners=set())
    verifiers.stop(cheat, "1.one winner")


def test_rejects_two_winners(verifiers, cheat):
    """No two classes have the same lead, so a second winner breaks both of its relations."""
    claim_class(cheat, TWO_TIED, 1, top=9, winners={1, 2})
    verifiers.stop(cheat, "1.one winner", "1.winner has no lead")


def test_rejects_winner_counted_twice(verifiers, cheat):
    cheat.put("1.winner", (1, FIRST), 2)
    verifiers.stop(cheat, "1.one winner")


def test_rejects_class_that_does_not_exist(verifiers, cheat):
    claim_class(cheat, LAST, 255, top=51, winners={0})
    verifiers.stop(cheat, "1.winner has no lead")


def test_rejects_logit_raised_by_one(verifiers, cheat):
    cheat.add_to_sum(1, (2, 0, 0, TWO_TIED), 1)
    assert cheat.outputs.predictions[TWO_TIED] == 2
    verifiers.stop(cheat, "1.leads")


def test_rejects_higher_of_the_two_farthest_tied_classes(verifiers):
    """Classes 0 and 255 differ by one less than a logit's weight in the comparison."""
    cheat = Cheat(model_of(perceptron(1, 256), {1: (0, [1] + [0] * 254 + [1])}), batch_of([0]))
    cheat.outputs.predictions[0] = 255
    cheat.put("1.top", (0,), cheat.get("1.top", 0) + 1)
    for label in range(256):
        cheat.put("1.lead", (label, 0), cheat.get("1.lead", (label, 0)) + 1)
        cheat.put("1.winner", (label, 0), int(label == 255))
    verifiers.stop(cheat, "1.winner has no lead")


@pytest.fixture
def binary():
    """One logit: -5, 0 and 2."""
    cheat = Cheat(model_of(perceptron(1, 1), {1: (1, -5)}), batch_of([0], [5], [7]))
    assert cheat.outputs.predictions.tolist() == [0, 0, 1]
    return cheat


def claim_bit(cheat, sample, bit):
    cheat.outputs.predictions[sample] = bit
    cheat.put("1.class bit", (0, sample), bit)


@pytest.mark.parametrize("sample", [0, 2])
def test_rejects_wrong_binary_class_over_a_true_witness(verifiers, binary, sample):
    binary.outputs.predictions[sample] ^= 1
    verifiers.stop(binary, "1.class is published")


@pytest.mark.parametrize(("sample", "bit"), [(0, 1), (1, 1), (2, 0)])
def test_rejects_wrong_binary_class_with_its_bit(verifiers, binary, sample, bit):
    claim_bit(binary, sample, bit)
    verifiers.stop(binary, "1.class sign")


def test_rejects_class_one_for_a_logit_of_zero(verifiers, binary):
    claim_bit(binary, 1, 1)
    binary.put("1.class margin", (0, 1), -1)
    verifiers.stop(binary, RANGE)


def test_rejects_third_class_of_a_binary_head(verifiers, binary):
    """A bit of 2 is a sign of 3, and 3 * (2 * 0 + 1) = 2 * 2 - 1."""
    claim_bit(binary, 2, 2)
    binary.put("1.class margin", (0, 2), 0)
    verifiers.stop(binary, "1.class sign")
