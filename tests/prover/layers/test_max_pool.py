"""Cheating provers whose pooled value is not the window's maximum."""

import numpy as np
import pytest

from covey.prover.layers.input import Input
from covey.prover.layers.linear import Linear
from covey.prover.layers.max_pool import MaxPool
from covey.prover.layers.window import Window
from covey.prover.network.architecture import Architecture
from tests.prover.proof.cheats import RANGE, Cheat, model_of

# Under each window's three taps: (padding, 10, 30), (30, 20, 40), (40, 40, padding).
UNDER_TAPS = [(0, 10, 30), (30, 20, 40), (40, 40, 0)]


@pytest.fixture
def cheat():
    pool = MaxPool(sources=(0,), window=Window((1, 3), (1, 2), (0, 1, 0, 1)))
    architecture = Architecture(Input(shape=(1, 1, 5)), (pool, Linear(sources=(1,), neurons=2)))
    batch = np.array([10, 30, 20, 40, 40], np.uint8).reshape(1, 1, 1, 5)
    return Cheat(model_of(architecture, {2: ([[1], [-1]], 0)}), batch)


def tap_of(window, tap):
    return 0, 0, tap, 0, window, 0


def claim(cheat, window, pooled, chosen):
    """The gaps are whatever makes their own relation hold."""
    cheat.claim_output(1, (0, 0, window, 0), pooled)
    for tap, value in enumerate(UNDER_TAPS[window]):
        cheat.put("1.gap", tap_of(window, tap), pooled - value)
        cheat.put("1.chosen", tap_of(window, tap), int(tap in chosen))


def test_accepts_either_of_two_equal_maxima(verifiers, cheat, srs):
    claim(cheat, 2, 40, chosen={1})
    verifiers.accept(cheat.prove(srs))


@pytest.mark.parametrize(("window", "tap"), [(1, 0), (0, 0)], ids=["a value", "the padding"])
def test_rejects_pooled_value_below_the_maximum(verifiers, cheat, window, tap):
    claim(cheat, window, UNDER_TAPS[window][tap], chosen={tap})
    verifiers.stop(cheat, RANGE)


def test_rejects_pooled_value_below_the_maximum_with_a_wrapped_gap(verifiers, cheat):
    claim(cheat, 1, 30, chosen={0})
    cheat.put("1.gap", tap_of(1, 2), 256 - 10)
    verifiers.stop(cheat, "1.gaps")


def test_rejects_pooled_value_above_the_maximum(verifiers, cheat):
    claim(cheat, 1, 41, chosen={2})
    verifiers.stop(cheat, "1.chosen has no gap")


def test_rejects_pooled_value_above_the_maximum_with_no_tap_chosen(verifiers, cheat):
    claim(cheat, 1, 41, chosen=set())
    verifiers.stop(cheat, "1.one chosen")


def test_rejects_maximum_of_the_next_window(verifiers, cheat):
    claim(cheat, 0, 40, chosen={2})
    cheat.put("1.gap", tap_of(0, 2), 0)
    verifiers.stop(cheat, "1.gaps")


def test_rejects_choice_borrowed_by_another_window(verifiers, cheat):
    claim(cheat, 1, 41, chosen=set())
    claim(cheat, 2, 40, chosen={0, 1})
    verifiers.stop(cheat, "1.one chosen")


def test_rejects_chosen_tap_in_the_padding(verifiers, cheat):
    """Three taps are kept as four, and the fourth has no gap."""
    claim(cheat, 1, 41, chosen=set())
    cheat.put("1.chosen", tap_of(1, 3), 1)
    verifiers.stop(cheat, "1.one chosen")


def test_rejects_product_that_reads_the_padding(verifiers, cheat, srs):
    """Every relation holds either way, so only the factor's value gives this prover away."""
    cheat.put("1.chosen", tap_of(1, 3), 1)
    verifiers.accept(cheat.prove(srs))
    cheat.reads_padding = True
    verifiers.reject(cheat.prove(srs))
