"""A model's operations as its author wrote them, before they are fused into layers."""

from dataclasses import dataclass
from enum import Enum

from covey.client.importers.folding import Cells, Folding, Scaling
from covey.prover.errors import CoveyError
from covey.prover.layers.base import Shape
from covey.prover.layers.functions import FORMULAS, Floats, Pointwise
from covey.prover.network.architecture import Layer

SUPPORTED = (
    "dense layers, 1-D and 2-D convolutions, embeddings, attention, max and average pooling, zero "
    "padding, batch, layer, RMS and group norm, sums, products, concatenation, slicing, reshaping, "
    "dropout, a final softmax or threshold, "
    f"and the activations relu, prelu, {', '.join(FORMULAS)}"
)

RANKING = "softmax or arg max"


class InvalidModel(CoveyError):
    """A model that cannot be read."""


class UnsupportedOperation(InvalidModel):
    def __init__(self, place: str, reason: str = "") -> None:
        super().__init__(
            f"{place} is not supported{reason and ': '}{reason}. Change the model there, and "
            f"export it again. Covey supports {SUPPORTED}"
        )


class Marker(Enum):
    INPUT = "input"
    RELU = "relu"
    RANKING = "ranking"  # keeps the order of the classes, and may only end a model


@dataclass(frozen=True)
class Refusal:
    """An unsupported operation. It is refused unless it is part of an activation spelled out."""

    reason: str = ""


@dataclass(frozen=True)
class Above:
    """A comparison with a threshold."""

    threshold: float


@dataclass(frozen=True, eq=False)
class Excerpt:
    """Keeps some of its source's outputs, in their order."""

    cells: Cells


@dataclass(frozen=True, eq=False)
class Move:
    """Gives its source's outputs in another order, as channels, height and width."""

    cells: Cells


Action = Marker | Refusal | Above | Excerpt | Move | Pointwise | Scaling | Layer


@dataclass(eq=False)
class Operation:
    """An operation with `size` outputs. A layer in `action` needs sources shaped as `reads`.

    Where the result is a pointwise function of an earlier operation, `curve` holds that operation
    and the function's values on a fixed grid.
    """

    action: Action
    sources: tuple["Operation", ...]
    place: str
    size: int
    reads: tuple[Shape, ...] = ()
    folding: Folding | None = None
    curve: tuple["Operation", Floats] | None = None

    @property
    def is_input(self) -> bool:
        """Whether it gives the model's input, or a part of it."""
        operation = self
        while isinstance(operation.action, Excerpt | Move):
            operation = operation.sources[0]
        return operation.action is Marker.INPUT
