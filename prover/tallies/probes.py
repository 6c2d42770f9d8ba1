"""Inputs that are nobody's record, on which the activation signature is taken."""

import hashlib
from math import prod

import numpy as np

from covey.prover import domains
from covey.prover.constraints.builder import Bytes
from covey.prover.layers.input import Input

_SET_BELOW = 64  # of 256


def draw_probes(seed: bytes, form: Input, count: int) -> Bytes:
    """`count` inputs of random bytes, [count, *shape], that anyone can derive from the seed.

    Inputs that cannot be negative keep three quarters of their bytes at zero. Full noise would be
    nearly the same grey to most neurons, so that they would fire on all probes or on none.
    """
    stream = hashlib.shake_256(domains.PROBES + seed).digest(2 * count * prod(form.shape))
    values, draws = np.frombuffer(stream, np.uint8).reshape(2, count, *form.shape)
    probes: Bytes = values * ((draws < _SET_BELOW) | (form.zero_point > 0))
    return probes
