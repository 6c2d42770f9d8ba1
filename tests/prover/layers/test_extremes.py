"""Every layer of gadgets can be proved on the inputs that drive its numbers furthest."""

import numpy as np
import pytest

from covey.prover.layers.gadget import GadgetLayer
from covey.prover.layers.input import Input
from covey.prover.layers.norm import Norm
from covey.prover.layers.selection import Slice
from covey.prover.network.inference import run
from tests.prover.gadget_networks import KINDS, Stack, extreme_model, transformer, usual_model
from tests.prover.layers.test_gadgets import LAYERS
from tests.prover.proof.cheats import honest
from tests.prover.proof.test_random_networks import draw_gadgets


def extreme_batch(shape):
    """All lowest, all highest, all zero, and one cell as far from all others as it can be."""
    batch = np.stack([np.full(shape, byte, np.uint8) for byte in (0, 255, 128, 0, 255)])
    batch[3:, 0, 0, 0] = 255, 0
    return batch


def test_all_layers_are_proved_on_extreme_inputs_of_16_bits(verifiers, srs):
    rng = np.random.default_rng(0)
    net = Stack(Input(shape=(8, 1, 3), width=2, zero_point=1 << 15, scales=(2**-15,)))
    for name in sorted(LAYERS.keys() - {"embedding"}):
        LAYERS[name](net)
    architecture, batch = net.ending_in(2), extreme_batch(net.encoding.shape)
    batch[3:, 4, 0, 0] = 255, 0  # the cell's high byte
    for make in usual_model, extreme_model, extreme_model:
        verifiers.accept(honest(srs, make(architecture, rng), batch, column_power=12))


@pytest.mark.parametrize("make", [usual_model, extreme_model])
def test_tokens_past_the_vocabulary_and_a_mask_of_nothing_are_proved(verifiers, srs, make):
    architecture = transformer(tokens=3, channels=2, heads=1, causal=True)
    model = make(architecture, np.random.default_rng(0))
    verifiers.accept(honest(srs, model, extreme_batch(architecture.input.shape), column_power=12))


@pytest.mark.parametrize(("count", "top"), [(4095, 32_700), (4400, 32_767)])
def test_one_value_far_from_thousands_of_others_is_proved_through_a_norm(
    verifiers, srs, count, top
):
    net = Stack(Input(shape=(count, 1, 1), zero_point=128))
    net(Slice, net(Norm, 0, epsilon=0.0), start=(0, 0, 0), shape=(1, 1, 1))
    model = usual_model(net.ending_in(1), np.random.default_rng(0))
    batch = extreme_batch((count, 1, 1))[3:]
    assert run(model, batch)[1].output.max() - 32_768 == pytest.approx(top, abs=10)
    verifiers.accept(honest(srs, model, batch, column_power=12))


@pytest.mark.parametrize("is_extreme", [False, True])
def test_the_random_networks_that_are_proved_have_every_kind_of_layer(is_extreme):
    seeds = range(is_extreme * len(KINDS), (1 + is_extreme) * len(KINDS))
    drawn = {type(at) for seed in seeds for at in draw_gadgets(seed)[1].architecture.layers}
    kinds = GadgetLayer.__subclasses__()
    kinds += [below for kind in kinds for below in kind.__subclasses__()]
    assert {kind for kind in kinds if not kind.__abstractmethods__} <= drawn
