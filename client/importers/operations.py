"""A model's operations as its author wrote them, before they are fused into layers."""

from dataclasses import dataclass
from enum import Enum

from covey.client.importers.folding import Folding, Scaling
from covey.prover.errors import CoveyError
from covey.prover.layers.base import Shape
from covey.prover.layers.functions import FORMULAS, Floats, Pointwise
from covey.prover.network.architecture import Layer

SUPPORTED = (
    "dense layers, 1-D and 2-D convolutions, max and average pooling, zero padding, batch norm, "
    "residual addition, arithmetic with constants, reshaping, dropout, a final softmax, "
    f"and the activations relu, {', '.join(FORMULAS)}"
)

RANKING = "softmax or arg max"


class InvalidModel(CoveyError):
    """A model that cannot be read."""


class UnsupportedOperation(InvalidModel):
    def __init__(self, place: str, reason: str = "") -> None:
        super().__init__(
            f"{place} is not supported{reason and ': '}{reason}. Covey supports {SUPPORTED}"
        )


class Marker(Enum):
    INPUT = "input"
    RELU = "relu"
    RANKING = "ranking"  # keeps the order of the classes, and may only end a model


@dataclass(frozen=True)
class Refusal:
    """An unsupported operation. It is refused unless it is part of an activation spelled out."""

    reason: str = ""


Action = Marker | Refusal | Pointwise | Scaling | Layer


@dataclass(eq=False)
class Operation:
    """One operation. A layer in `action` has no sources yet, and needs them laid out as `reads`.

    Where the result is a pointwise function of an earlier operation, `curve` holds that operation
    and the function's values on a fixed grid.
    """

    action: Action
    sources: tuple["Operation", ...]
    place: str
    reads: Shape | None = None
    folding: Folding | None = None
    curve: tuple["Operation", Floats] | None = None
