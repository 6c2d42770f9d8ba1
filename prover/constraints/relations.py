"""The language in which layers state what they prove.

A relation says that a sum of terms is zero at every value of its free indices. A term is a
product of views, and a view reads an integer tensor that is kept as bytes. Outside its tensor's
shape a view reads zero, so padding reaches nothing.
"""

from dataclasses import dataclass, replace
from enum import IntEnum, auto
from math import prod
from typing import NamedTuple

BYTE_VALUES = 256
_LARGEST_STACKED = 1 << 16


def bits_for(size: int) -> int:
    """How many bits number `size` things."""
    return (size - 1).bit_length()


def byte_count(largest: int) -> int:
    return (largest.bit_length() + 7) // 8


class Index(NamedTuple):
    """Runs over range(size). Where it is summed over, value t weighs 2^t if `doubling`, else 1."""

    name: str
    size: int
    doubling: bool = False


@dataclass(frozen=True)
class Slide:
    """The position `stride * outer + inner + offset` of a window that slides along an axis."""

    outer: Index
    stride: int
    inner: Index
    offset: int


@dataclass(frozen=True)
class Joined(Slide):
    """The position `inner.size * outer + inner`, on an axis that is read as two."""


Position = Index | Slide | int


def indices_of(shape: tuple[int, ...]) -> tuple[Index, ...]:
    return tuple(Index(f"axis {axis}", size) for axis, size in enumerate(shape))


def shifted(index: Index, offset: int) -> Slide:
    """The position `index + offset`. A verifier's work on it is logarithmic in the index's size."""
    return Slide(index, 1, Index("no tap", 1), offset)


def joined(outer: Index, inner: Index) -> Position:
    """The place of member `inner` of group `outer`, on an axis that holds just those groups."""
    if min(outer.size, inner.size) == 1:
        return outer if outer.size > 1 else inner
    return Joined(outer, inner.size, inner, 0)


class Section(IntEnum):
    """The groups of committed columns, in the order of their addresses."""

    WEIGHTS = auto()
    WITNESS = auto()
    HELPERS = auto()
    BATCH = auto()
    CARRY = auto()  # what the slices of a batch pass on to its last proof


class Tensor(NamedTuple):
    """A block of committed cells. Every axis but the first is padded to a power of two.

    A number's limbs may be stacked: limb k lies k alignments after limb 0. A verifier then reads
    them as one tensor.
    """

    name: str
    section: Section
    shape: tuple[int, ...]
    stacked: int = 0  # its k, in a stack

    @property
    def padded_shape(self) -> tuple[int, ...]:
        return (self.shape[0], *(1 << bits_for(length) for length in self.shape[1:]))

    @property
    def cells(self) -> int:
        return prod(self.padded_shape)

    @property
    def alignment(self) -> int:
        return 1 << sum(map(bits_for, self.shape))


def in_stacks(limbs: list[Tensor]) -> list[Tensor]:
    """A number's limbs in stacks of 2^k, largest first, unless they are large.

    A stack needs a larger gap than a limb does. For large tensors that costs more than it saves.
    """
    if limbs and limbs[0].alignment > _LARGEST_STACKED:
        return limbs
    stacks = (1 << bit for bit in reversed(range(8)) if len(limbs) >> bit & 1)
    places = (place for size in stacks for place in range(size))
    return [limb._replace(stacked=place) for limb, place in zip(limbs, places, strict=True)]


@dataclass(frozen=True)
class Value:
    """An integer tensor: a constant plus a weighted sum of committed tensors of one shape."""

    parts: tuple[tuple[Tensor, int], ...]
    constant: int = 0

    @classmethod
    def of_limbs(cls, limbs: list[Tensor]) -> "Value":
        return cls(tuple((limb, BYTE_VALUES**place) for place, limb in enumerate(limbs)))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.parts[0][0].shape

    @property
    def largest(self) -> int:
        """A bound on its size, whatever bytes its tensors hold."""
        low, high = (sum(end(by, 0) for _, by in self.parts) * 255 for end in (min, max))
        return max(abs(self.constant + low), abs(self.constant + high))

    def limb(self, place: int) -> "Value":
        return Value.of_limbs([self.parts[place][0]])

    def __add__(self, other: "Value | int") -> "Value":
        if isinstance(other, int):
            return Value(self.parts, self.constant + other)
        return Value(self.parts + other.parts, self.constant + other.constant)

    def __sub__(self, other: "Value | int") -> "Value":
        return self + -1 * other

    def __rmul__(self, factor: int) -> "Value":
        parts = tuple((tensor, weight * factor) for tensor, weight in self.parts)
        return Value(parts, self.constant * factor)

    def __getitem__(self, positions: tuple[Position, ...]) -> "View":
        return View(self, positions)


@dataclass(frozen=True)
class View:
    """A value read at one position for each of its axes."""

    value: Value
    positions: tuple[Position, ...]


# A scalar's variable is a place in the list [1, beta, multiplier 0, multiplier 1, ...].
ONE, BETA, FIRST_MULTIPLIER = range(3)
MULTIPLIER_LIMIT = 1 << 24


@dataclass(frozen=True)
class Scalar:
    """A constant times a number that is known only once there is a statement or a challenge."""

    constant: int
    variable: int = ONE


@dataclass(frozen=True)
class Term:
    """`coefficient * (prod(view + shift) - prod(shift))`, summed over the indices in `over`.

    Only a pointwise product has shifts: one of whole tensors, each read at the free indices in
    their order. In any other product, the prover's work grows with the indices that are summed
    over, and with the free ones that two views share.
    """

    views: tuple[View, ...]
    coefficient: Scalar
    over: tuple[Index, ...] = ()
    shifts: tuple[Scalar, ...] = ()

    def times(self, constant: int, variable: int = ONE) -> "Term":
        """Scale a term whose coefficient has no variable yet."""
        return replace(self, coefficient=Scalar(self.coefficient.constant * constant, variable))

    def negated(self) -> "Term":
        return self.times(-1, self.coefficient.variable)

    def reading(self, index: Index, position: Position) -> "Term":
        """The same term, with `position` wherever a view is read at `index`."""
        views = (
            view.value[tuple(position if at == index else at for at in view.positions)]
            for view in self.views
        )
        return replace(self, views=tuple(views))


def total(*views: View, over: tuple[Index, ...] = ()) -> Term:
    """The product of the views, summed over `over`."""
    return Term(views, Scalar(1), over)


def shifted_product(*factors: tuple[View, Scalar]) -> Term:
    """`prod(view + shift) - prod(shift)`, which is zero wherever all of the views are."""
    views, shifts = zip(*factors, strict=True)
    return Term(views, Scalar(1), shifts=shifts)


@dataclass(frozen=True)
class PublicVector:
    """Big-endian numbers of `width` bytes, in the outputs or in the circuit's constants."""

    in_outputs: bool
    offset: int
    width: int


@dataclass(frozen=True)
class PublicTerm:
    """`coefficient * vector[index]`."""

    vector: PublicVector
    index: Index
    coefficient: int


@dataclass(frozen=True)
class Relation:
    """The terms add up to zero at every value of the free indices."""

    name: str
    free: tuple[Index, ...]
    terms: tuple[Term | PublicTerm, ...]
