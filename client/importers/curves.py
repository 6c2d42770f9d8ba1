"""Recognising an activation that an exporter spelled out, by its values on a fixed grid."""

from collections.abc import Iterator
from math import log

import numpy as np

from covey.prover.layers.functions import SELU, Floats, Pointwise

GRID = np.concatenate([np.linspace(-8, 8, 129), [-100.0, -20.0, 20.0, 100.0]])

_GATED = "silu", "hard_swish", "mish", "softsign", "gelu_tanh", "gelu"


def pointwise(name: str, *constants: float) -> Pointwise:
    return Pointwise(name, tuple(float(np.float32(number)) for number in constants))


def recognised(values: Floats, *, is_needed: bool) -> Pointwise | None:
    """The known activation with these values, if any.

    Unless it `is_needed`, the operations that gave them are layers already, and only an activation
    that takes several of them is looked for.
    """
    with np.errstate(all="ignore"):
        for function in _candidates(values, is_needed):
            if np.allclose(function(GRID), values, atol=2e-5):
                return function
    return None


def _candidates(values: Floats, is_needed: bool) -> Iterator[Pointwise]:
    lowest, below, at_zero = (float(values[x == GRID][0]) for x in (-100, -1, 0))
    # Each is negative at -1. Asking that first spares most models the import that GELU needs.
    if -1 < below < 0:
        yield from map(Pointwise, _GATED)
    if is_needed:
        yield from (Pointwise("sigmoid"), Pointwise("tanh"), Pointwise("softplus"))
        yield from (pointwise("leaky_relu", -below), pointwise("elu", -lowest))
        yield pointwise("elu", *SELU)
        if at_zero > 0:
            yield pointwise("softplus", float(f"{log(2) / at_zero:.6g}"))
