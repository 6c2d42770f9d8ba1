"""Cheating provers for the layers that are made of gadgets. Each meets one check, and only that."""

from dataclasses import replace

import numpy as np
import pytest

from covey.prover.layers.arithmetic import Mean, Multiply, Sum
from covey.prover.layers.attention import Attention
from covey.prover.layers.base import InvalidNetwork
from covey.prover.layers.concatenate import Concatenate
from covey.prover.layers.curve import Curve, Threshold
from covey.prover.layers.embedding import Embedding
from covey.prover.layers.functions import Pointwise
from covey.prover.layers.input import Input
from covey.prover.layers.learned import Learned
from covey.prover.layers.max_pool import MaxPool
from covey.prover.layers.norm import Norm
from covey.prover.layers.prelu import Prelu
from covey.prover.layers.selection import Slice, Transpose
from covey.prover.layers.window import Window
from covey.prover.network.quantise import quantise
from tests.prover.gadget_networks import Stack, random_floats
from tests.prover.proof.cheats import RANGE, Cheat

# Four channels of three tokens. As a mask, the first channel hides the last token.
VALUES = np.array([[0.9, 0.4, 0], [-0.5, 0.7, 0.2], [0.3, -0.8, 0.6], [-0.1, 0.5, -0.9]])
TOKENS = np.array([[3, 0, 5]])
FIRST = 0, 0, 0, 0


def attention(net, **fields):
    mask = net(Threshold, net(Slice, 0, start=(0, 0, 0), shape=(1, 1, 3)))
    return net(Attention, 0, 0, 0, mask, heads=1, **fields)


LAYERS = {
    "dense": lambda net: net.linear(0, 2, window=None),
    "depthwise": lambda net: net.linear(0, 4, window=Window((1, 2)), groups=4, weight_bits=16),
    "grouped": lambda net: net.linear(0, 4, window=Window((1, 2)), groups=2, dilation=(1, 2)),
    "embedding": lambda net: net(Embedding, 0, neurons=2, vocabulary=6),
    "learned": lambda net: net(Learned, 0, shape=(2, 1, 2)),
    "prelu": lambda net: net(Prelu, 0),
    "sum": lambda net: net(Sum, 0, 0, bits=8),
    "multiply": lambda net: net(Multiply, 0, 0),
    "mean": lambda net: net(Mean, 0, window=Window((1, 3))),
    "concatenate": lambda net: net(Concatenate, 0, 0, axis=1, bits=8),
    "curve": lambda net: net.add(Curve.of(Pointwise("gelu"), 0)),
    "fine curve": lambda net: net.add(Curve.of(Pointwise("gelu"), 0).with_intercepts(16)),
    "group norm": lambda net: net(Norm, 0, epsilon=1e-3, groups=2, spatial=True),
    "two heads": lambda net: net(Attention, 0, 0, 0, heads=2, causal=True),
    "norm": lambda net: net(Norm, 0, epsilon=1e-3),
    "rms norm": lambda net: net(Norm, 0, epsilon=1e-3, centres=False),
    "attention": attention,
}


def cheat_on(add, gain=1.0):
    """A cheat on a network that ends in this layer and one neuron, and the layer's node."""
    add = LAYERS.get(add, add)
    encoding, values = Input(shape=(4, 1, 3), zero_point=128, scales=(1 / 127,)), VALUES
    if add is LAYERS["embedding"]:
        encoding, values = Input.of_tokens((1, 1, 3), 300), TOKENS
    net = Stack(encoding)
    node = add(net)
    floats = random_floats(net.ending_in(1), np.random.default_rng(0))
    return Cheat(quantise(floats, values[None] / gain), encoding.encode(values[None])), node


def keep(cheat, node, *hints):
    """Hold these hints at their honest values, whatever is forged later."""
    for hint in hints:
        cheat.forge(f"{node}.{hint}", (), 0)


def keep_parts(cheat, node, name):
    keep(cheat, node, *(hint for hint in cheat.trace[node].hints if hint.startswith(f"{name} ")))


@pytest.mark.parametrize("layer", LAYERS)
def test_rejects_an_output_that_is_off_by_one(verifiers, layer):
    cheat, node = cheat_on(layer)
    keep(cheat, node, *(hint for hint in cheat.trace[node].hints if hint != "output"))
    cheat.forge(f"{node}.output", FIRST, 1)
    verifiers.stop(cheat, f"{node}.source 0" if layer == "concatenate" else f"{node}.output")


@pytest.mark.parametrize(
    ("layer", "change"),
    [("dense", 1), ("dense", -1), ("multiply", 1), ("concatenate", -1), ("attention", 1)],
)
def test_rejects_rounding_the_other_way_with_a_remainder_out_of_range(verifiers, layer, change):
    cheat, node = cheat_on(layer)
    cheat.forge(f"{node}.output", FIRST, change)
    verifiers.stop(cheat, RANGE)


def test_rejects_a_remainder_as_large_as_the_neurons_divisor(verifiers):
    cheat, _ = cheat_on("dense")
    keep(cheat, 1, "output slack")
    cheat.forge("1.output", FIRST, -1)
    verifiers.stop(cheat, "1.output slack")


def test_rejects_another_divisor_than_the_committed_one(verifiers):
    cheat, _ = cheat_on("dense")
    cheat.put_cell("1.divisor.0", (0,), (cheat.model.parameters[1].divisors[0] - 1 & 255) ^ 1)
    verifiers.stop(cheat, "1.output", "1.output slack")


def test_rejects_a_sum_over_the_wrong_group(verifiers):
    cheat, _ = cheat_on("grouped")
    keep_parts(cheat, 1, "grouped")
    other = Cheat(cheat.model, np.roll(cheat.batch, 2, axis=1)).trace[1].hints["grouped"]
    cheat.forge("1.grouped", (), other.astype(int) - cheat.trace[1].hints["grouped"])
    verifiers.stop(cheat, "1.grouped")


@pytest.mark.parametrize("end", [0, 65535])
def test_rejects_saturating_a_result_that_is_in_range(verifiers, end):
    cheat, _ = cheat_on("dense")
    honest, divisor = cheat.get("1.output", FIRST), int(cheat.model.parameters[1].divisors[0])
    keep(cheat, 1, "output remainder")
    cheat.forge("1.output", FIRST, end - honest)
    cheat.forge("1.output excess", FIRST, -abs(end - honest) * divisor)
    verifiers.stop(cheat, RANGE)


def test_rejects_an_excess_beside_a_result_that_does_not_saturate(verifiers):
    """But for the separator, 85 + 3 * (2 * 85 / 255 - 1) would pass for 84."""
    cheat, _ = cheat_on(lambda net: net(Sum, 0, bits=8))
    cheat = Cheat(replace(cheat.model, multipliers={1: (1 << 16,)}), np.full_like(cheat.batch, 84))
    keep(cheat, 1, "output remainder")
    cheat.forge("1.output", FIRST, 1)
    cheat.forge("1.output excess", FIRST, 3)
    verifiers.stop(cheat, "1.output")


def test_rejects_saturating_at_the_other_end(verifiers):
    cheat, _ = cheat_on("multiply", gain=4)
    assert cheat.get("1.output", FIRST) == 65535
    keep_parts(cheat, 1, "output")
    cheat.forge("1.output", FIRST, -65535)
    verifiers.stop(cheat, "1.output")


@pytest.mark.parametrize("change", [1, -1])
def test_rejects_a_root_that_is_rounded_otherwise(verifiers, change):
    cheat, _ = cheat_on("norm")
    cheat.forge("1.root", FIRST, change)
    verifiers.stop(cheat, RANGE)


@pytest.mark.parametrize("kept", [["root surplus"], ["root slack"]])
def test_rejects_a_larger_root_with_an_honest_part(verifiers, kept):
    cheat, _ = cheat_on("norm")
    keep(cheat, 1, *kept)
    cheat.forge("1.root", FIRST, 1)
    verifiers.stop(cheat, f"1.{kept[0]}")


@pytest.mark.parametrize(
    ("layer", "hint", "index", "relation"),
    [
        ("norm", "sum", FIRST, "sum"),
        ("prelu", "above", FIRST, "above"),
        ("curve", "piece", FIRST, "piece"),
        ("curve", "slope", FIRST, "slope 0 sum"),
        ("curve", "intercept", FIRST, "intercept 0 sum"),
        ("embedding", "token", (0, 0, 0), "token"),
        ("attention", "gap", (0, 0, 1, 0), "gap"),
        ("attention", "weights", (0, 0, 1, 0), "weights 0 sum"),
        ("attention", "weights' sum", (0, 0, 0), "weights' sum"),
    ],
)
def test_rejects_an_inner_number_that_is_off_by_one(verifiers, layer, hint, index, relation):
    cheat, node = cheat_on(layer)
    keep_parts(cheat, node, hint)
    cheat.forge(f"{node}.{hint}", index, 1)
    verifiers.stop(cheat, f"{node}.{relation}")


def test_rejects_another_high_byte_of_an_intercept(verifiers):
    cheat, _ = cheat_on("fine curve")
    cheat.forge("1.intercept", FIRST, 256)
    verifiers.stop(cheat, "1.intercept 1 sum")


def test_rejects_gaps_from_above_the_best_score(verifiers):
    """A softmax is the same for any such shift. Its rounding is not."""
    cheat, node = cheat_on("attention")
    cheat.forge(f"{node}.lowest", (0, 0, 0), -5)
    verifiers.stop(cheat, f"{node}.best has no gap")


def test_rejects_marking_no_best_key(verifiers):
    cheat, node = cheat_on("attention")
    cheat.forge(f"{node}.lowest", (0, 0, 0), -5)
    cheat.forge(f"{node}.best", (0, 0), -cheat.trace[node].hints["best"][0, 0])
    verifiers.stop(cheat, f"{node}.one best")


def test_rejects_gaps_from_below_the_best_score(verifiers):
    cheat, node = cheat_on("attention")
    cheat.forge(f"{node}.lowest", (0, 0, 0), 1)
    verifiers.stop(cheat, RANGE)


def test_rejects_attending_to_a_masked_key(verifiers):
    cheat, node = cheat_on("attention")
    masked = 0, 0, 2, 0
    assert cheat.get(f"{node}.weights", masked) == 0
    keep_parts(cheat, node, "gap")
    cheat.forge(f"{node}.gap", masked, -250)
    cheat.forge(f"{node}.gap excess", masked, 250)
    verifiers.stop(cheat, f"{node}.gap excess only at the top")


def test_rejects_attending_to_a_later_key(verifiers):
    cheat, node = cheat_on(lambda net: attention(net, causal=True))
    cheat.forge(f"{node}.ahead 3 by 3", (0, 1), -255)
    verifiers.stop(cheat, f"{node}.ahead 3 by 3")


def test_rejects_taking_zero_for_above_zero(verifiers):
    cheat, _ = cheat_on(lambda net: net(Threshold, 0))
    cheat.forge("1.output", (0, 0, 2, 0), 255)
    verifiers.stop(cheat, "1.output")


@pytest.mark.parametrize(
    ("entries", "relation"), [([4], "mark is the token's"), ([1, 2], "one mark")]
)
def test_rejects_the_embedding_of_other_tokens(verifiers, entries, relation):
    cheat, _ = cheat_on("embedding")
    cheat.forge("1.mark", (3, 0, 0, 0), -1)
    cheat.forge("1.mark", (entries, 0, 0, 0), 1)
    verifiers.stop(cheat, f"1.{relation}")


def test_rejects_another_numbering_of_the_tokens(verifiers):
    cheat, _ = cheat_on("embedding")
    cheat.forge("1.mark", ([3, 4], 0, 0, 0), [-1, 1])
    cheat.forge("1.ramp of 6", 4, -1)
    verifiers.stop(cheat, "1.ramp of 6 rises")


def test_rejects_a_numbering_that_starts_later(verifiers):
    cheat, _ = cheat_on("embedding")
    cheat = Cheat(cheat.model, cheat.model.architecture.input.encode(np.array([[3, 3, 3]])))
    cheat.forge("1.mark", slice(2, 4), np.reshape([1, -1], (2, 1, 1, 1)))
    cheat.forge("1.ramp of 6", (), 1)
    verifiers.stop(cheat, "1.ramp of 6 starts")


def test_rejects_other_tokens_than_the_batch_holds(verifiers):
    cheat, _ = cheat_on("embedding")
    cheat.batch[0, 1, 0, 0] = 1  # the first token's high byte
    verifiers.stop(cheat, "1.input")


@pytest.mark.parametrize(
    ("add", "relation"),
    [
        (lambda net: net(Slice, 1, start=(1, 0, 0), shape=(2, 1, 2), stride=(2, 1, 2)), "copy"),
        (lambda net: net(Transpose, 1, axes=(2, 0, 1)), "copy"),
        (lambda net: net(MaxPool, 1, window=Window((1, 2))), "chosen has no gap"),
    ],
    ids=["slice", "transpose", "max pool"],
)
def test_rejects_another_high_byte_in_a_selection(verifiers, add, relation):
    cheat, node = cheat_on(lambda net: net(Sum, 0) and add(net))
    output = cheat.trace[node].output.copy()
    output[FIRST] += 256
    cheat.claim(node, output=output)
    if relation != "copy":
        cheat.put("2.chosen", (0, 0, 0, 0, 0, 0), 1)
    verifiers.stop(cheat, f"{node}.{relation}")


def test_a_model_whose_concatenation_could_overflow_is_refused():
    cheat, _ = cheat_on("concatenate")
    with pytest.raises(InvalidNetwork, match="overflow layer 1"):
        replace(cheat.model, multipliers={1: ((1 << 16) + 1, 1)})
