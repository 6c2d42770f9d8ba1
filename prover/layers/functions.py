"""The pointwise activations that a table can stand for."""

from collections.abc import Callable
from dataclasses import dataclass
from math import pi, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]

SELU = 1.6732632423543772, 1.0507009873554805  # the constants that make "elu" a SELU


def sigmoid(x: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * x))


def erf(x: Floats) -> Floats:
    from scipy import special  # slow to import, and few models need it

    return np.asarray(special.erf(x))


def _softplus(x: Floats, beta: float = 1.0) -> Floats:
    return np.asarray(np.logaddexp(0, beta * x) / beta)


def _elu(x: Floats, alpha: float, gain: float = 1.0) -> Floats:
    return gain * np.where(x > 0, x, alpha * np.expm1(np.minimum(x, 0)))


FORMULAS: dict[str, Callable[..., Floats]] = {
    "tanh": np.tanh,
    "sigmoid": sigmoid,
    "hard_sigmoid": lambda x, slope, centre: np.clip(slope * x + centre, 0, 1),
    "clip": np.clip,
    "leaky_relu": lambda x, slope: np.where(x > 0, x, slope * x),
    "abs": np.abs,
    "elu": _elu,
    "celu": lambda x, alpha: np.where(x > 0, x, alpha * np.expm1(np.minimum(x, 0) / alpha)),
    "gelu": lambda x: 0.5 * x * (1 + erf(x / sqrt(2))),
    "gelu_tanh": lambda x: 0.5 * x * (1 + np.tanh(sqrt(2 / pi) * (x + 0.044715 * x * x * x))),
    "silu": lambda x: x * sigmoid(x),
    "hard_swish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "mish": lambda x: x * np.tanh(_softplus(x)),
    "softplus": _softplus,
    "softsign": lambda x: x / (1 + np.abs(x)),
}


@dataclass(frozen=True)
class Pointwise:
    """One of `FORMULAS` with its constants. A table names it as text: `leaky_relu 0.01`."""

    name: str
    constants: tuple[float, ...] = ()

    def __call__(self, x: Floats) -> Floats:
        return FORMULAS[self.name](x, *self.constants)

    def __str__(self) -> str:
        return " ".join([self.name, *(f"{constant:.7g}" for constant in self.constants)])

    @property
    def flat_beyond(self) -> float | None:
        """The size of input past which the output changes by less than a scale, if there is one."""
        match self.name, self.constants:
            case "tanh", _:
                return 3.0
            case "sigmoid", _:
                return 6.0
            case "hard_sigmoid", (slope, centre) if slope:
                return max(abs(centre), abs(1 - centre)) / abs(slope)
            case "clip", (low, high) if 0 < max(abs(low), abs(high)) < np.inf:
                return max(abs(low), abs(high))
        return None

    @property
    def scales_freely(self) -> bool:
        """Whether f(c x) = c f(x), so that one table serves every scale."""
        return self.name in {"leaky_relu", "abs"}
