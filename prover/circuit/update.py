"""The circuit that shows an update of the hidden sum to be within its bounds.

The update's values are bytes of the witness. The statement commits to a function of each byte,
from which a column's squared length is a plain sum, and to the bytes packed into scalars, which is
what members add up. docs/hidden-sum.md has the relations.
"""

import json
from dataclasses import astuple, dataclass, replace
from functools import cached_property, lru_cache
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from covey.prover.circuit.blocks import HEAVIEST, UpdateBlock
from covey.prover.circuit.circuit import ROW, Columns, Constraints, Layout
from covey.prover.circuit.compile import lower
from covey.prover.circuit.lookups import LookupTensors, range_lookup
from covey.prover.constraints.builder import Builder
from covey.prover.constraints.layout import place, round_up
from covey.prover.constraints.relations import (
    BYTE_VALUES,
    Index,
    PublicTerm,
    PublicVector,
    Scalar,
    Section,
    Tensor,
    Term,
    Value,
    bits_for,
    byte_count,
    indices_of,
    shifted_product,
    total,
)
from covey.prover.constraints.worksheet import Worksheet
from covey.prover.layers.base import InvalidNetwork

VALUE_OFFSET = 128  # a value's cell holds the value plus this
# A scalar holds 15 bytes, each in 16 bits, so that the bytes of 257 updates add up without a carry.
SLOTS, SLOT_BITS = 15, 16
WEIGHT_BYTES = 2  # the outputs are the square of the member's weight

_MOST_COLUMNS = 10  # each is committed three times, at 8,100 gas
_CHEAP_POWER = 12  # columns up to this length cost the prover next to nothing
_MOST_PACKS = 3
_CELLS_WORTH_SPLITTING = 1 << 14
_SPLIT_MUST_LEAVE = 0.95  # of the cells, or it is not worth one more relation
_MOST_VALUES = 1 << 24

Blocks = tuple[UpdateBlock, ...]


@dataclass(frozen=True)
class BlockGroup:
    """Columns with one height and one limit, from any blocks. They share a relation."""

    name: str
    block: UpdateBlock

    @property
    def is_transposed(self) -> bool:
        """Whether its tensor is [height, columns], because that needs less padding."""
        columns, height = self.block.columns, self.block.height
        return height << bits_for(columns) < columns << bits_for(height)

    @property
    def squares(self) -> Tensor:
        shape = self.block.columns, self.block.height
        return Tensor(self.name, Section.WEIGHTS, shape[::-1] if self.is_transposed else shape)

    @property
    def slack(self) -> list[Tensor]:
        """The limbs of what each column leaves of its limit."""
        limbs = range(byte_count(self.block.limit(HEAVIEST)))
        shape = (self.block.columns,)
        return [Tensor(f"{self.name} slack.{at}", Section.WITNESS, shape) for at in limbs]


@dataclass(frozen=True)
class Pack:
    """`length` scalars from `start` on. Slot s of scalar i is cell `SLOTS start + s length + i`."""

    start: int
    length: int
    slots: int

    @property
    def cells(self) -> slice:
        return slice(SLOTS * self.start, SLOTS * self.start + self.slots * self.length)


@dataclass(frozen=True, eq=False)
class UpdateCircuit(Constraints):
    """The model's columns are the squares and, last, the packed update. There is no batch."""

    blocks: Blocks
    groups: tuple[BlockGroup, ...]
    packs: tuple[Pack, ...]

    @property
    def description(self) -> bytes:
        return json.dumps({"update": list(map(astuple, self.blocks))}).encode()

    @property
    def multiplier_count(self) -> int:
        return 0

    @property
    def scale_count(self) -> int:
        return 0

    @property
    def outputs_length(self) -> int:
        return WEIGHT_BYTES

    @property
    def packed_length(self) -> int:
        return sum(pack.length for pack in self.packs)

    @property
    def witness_address(self) -> int:
        return self.layout.sections[Section.WITNESS].start << self.column_power

    @property
    def packed_address(self) -> int:
        return self.layout.sections[Section.WEIGHTS].numbers[-1] << self.column_power

    def column_cells(self, group: BlockGroup) -> NDArray[np.int64]:
        """The cells [columns, height] of a group's values, counted from the witness's first."""
        first, second = np.ogrid[tuple(map(slice, group.squares.shape))]
        cells: NDArray[np.int64] = first * group.squares.padded_shape[1] + second
        return (cells.T if group.is_transposed else cells) + self.layout.addresses[group.squares]

    @cached_property
    def value_cells(self) -> NDArray[np.int64]:
        """The cell of each of the update's values."""
        left = {
            kind: np.concatenate(list(map(self.column_cells, groups)))
            for kind, groups in groupby(self.groups, lambda group: _kind(group.block))
        }
        taken = []
        for block in self.blocks:
            own, left[_kind(block)] = np.split(left[_kind(block)], [block.columns])
            taken.append(own.ravel())
        return np.concatenate(taken)


@lru_cache(maxsize=4)
def compile_update(blocks: Blocks) -> UpdateCircuit:
    """The circuit for updates of this shape. It depends on nothing else."""
    size = sum(block.size for block in blocks)
    if not 0 < size <= _MOST_VALUES or min(min(at.columns, at.height) for at in blocks) < 1:
        raise InvalidNetwork(
            f"an update has 1 to {_MOST_VALUES:,} values and no empty block; this has {size:,}"
        )
    if min(block.unit for block in blocks) < 1:
        raise InvalidNetwork("each block of an update needs a limit above zero")
    groups = _groups(blocks)
    addresses, end = place([group.squares for group in groups], 0)
    packs = _packs(end)
    covered = round_up(packs[-1].cells.stop, ROW)
    slack, end = place([limb for group in groups for limb in group.slack], covered)
    ranged = round_up(end, ROW)
    power = _column_power(ranged + 2 * ROW)

    def columns(start: int, cells: int) -> Columns:
        return Columns(start >> power, round_up(cells, 1 << power) >> power)

    def after(section: Columns) -> int:
        return round_up(section.numbers.stop << power, 1 << bits_for(ranged))

    weights = columns(0, covered + (1 << power))
    start = after(weights)
    witness = columns(start, ranged + 2 * ROW)
    helpers = columns(after(witness), ranged)
    sections = {Section.WEIGHTS: weights, Section.WITNESS: witness, Section.HELPERS: helpers}
    sections[Section.BATCH] = Columns(helpers.numbers.stop, 0)

    lookup = range_lookup("range", Section.WITNESS, ranged)
    tensors, builder = LookupTensors.of(lookup), Builder()
    addresses |= {limb: start + at for limb, at in slack.items()}
    addresses |= {
        tensors.source: start,
        tensors.counts: start + ranged,
        tensors.helper: helpers.start << power,
    }
    addresses |= _require_squares(builder, covered, start)
    for group in groups:
        _require_lengths(builder, group)
    for pack in packs:
        addresses |= _require_packing(builder, pack, start, weights.numbers[-1] << power)
    layout = Layout(power, sections, addresses, start + ranged, start + ranged + ROW)
    fields = lower(Worksheet(builder), layout, [lookup])
    return UpdateCircuit(blocks=blocks, groups=groups, packs=packs, **fields)


def _kind(block: UpdateBlock) -> tuple[int, int, bool]:
    return block.height, block.unit, block.weighted


def _groups(blocks: Blocks) -> tuple[BlockGroup, ...]:
    """One group of each kind. Some are then split, since padding is sent like any other cell."""
    kinds = dict.fromkeys(map(_kind, blocks))
    merged = [
        UpdateBlock(sum(block.columns for block in blocks if _kind(block) == kind), *kind)
        for kind in kinds
    ]
    while _extent(merged) > _CELLS_WORTH_SPLITTING:
        best = min((_split(merged, at) for at in range(len(merged))), key=_extent)
        if _extent(best) > _extent(merged) * _SPLIT_MUST_LEAVE:
            break
        merged = best
    return _named(merged)


def _named(blocks: list[UpdateBlock]) -> tuple[BlockGroup, ...]:
    return tuple(BlockGroup(f"group {number}", block) for number, block in enumerate(blocks))


def _extent(blocks: list[UpdateBlock]) -> int:
    return place([group.squares for group in _named(blocks)], 0)[1]


def _split(blocks: list[UpdateBlock], at: int) -> list[UpdateBlock]:
    """The same blocks, with one cut in two at the largest power of two among its columns."""
    first = 1 << bits_for(blocks[at].columns) >> 1
    halves = (replace(blocks[at], columns=part) for part in (first, blocks[at].columns - first))
    return [*blocks[:at], *(half for half in halves if half.columns), *blocks[at + 1 :]]


def _packs(cells: int) -> tuple[Pack, ...]:
    """Runs whose lengths are falling powers of two, and which together take in all the cells."""
    packs, start = list[Pack](), 0
    while (left := cells - SLOTS * start) > 0:
        length = 1 << bits_for(-(-left // SLOTS))
        if SLOTS * length > left and length > ROW and len(packs) < _MOST_PACKS - 1:
            length //= 2
        packs.append(Pack(start, length, min(SLOTS, -(-left // length))))
        start += length
    return tuple(packs)


def _column_power(cells: int) -> int:
    return max(min(bits_for(cells), _CHEAP_POWER), bits_for(-(-cells // _MOST_COLUMNS)))


def _require_squares(builder: Builder, cells: int, start: int) -> dict[Tensor, int]:
    """For each byte u the statement holds `u (u - 256)`, which is its value's square less 128²."""
    shape = cells // ROW, ROW
    codes = Tensor("bytes", Section.WITNESS, shape)
    squares = Tensor("squares", Section.WEIGHTS, shape)
    at = indices_of(shape)
    code = Value.of_limbs([codes])[at]
    product = shifted_product((code, Scalar(0)), (code, Scalar(-BYTE_VALUES)))
    builder.require("squares", at, product, total(Value.of_limbs([squares])[at]).times(-1))
    return {codes: start, squares: 0}


def _require_lengths(builder: Builder, group: BlockGroup) -> None:
    """In each column, the squares and a slack that is not negative add up to the limit."""
    block = group.block
    column, row = Index("column", block.columns), Index("row", block.height)
    squares = Value.of_limbs([group.squares])
    slack = Value.of_limbs(group.slack) + block.height * VALUE_OFFSET**2
    terms: list[Term | PublicTerm] = [
        total(squares[(row, column) if group.is_transposed else (column, row)], over=(row,)),
        total((slack if block.weighted else slack - block.unit)[(column,)]),
    ]
    if block.weighted:
        squared_weight = PublicVector(in_outputs=True, offset=0, width=WEIGHT_BYTES)
        terms.append(PublicTerm(squared_weight, Index("once", 1), -block.unit))
    builder.require(f"{group.name} lengths", (column,), *terms)


def _require_packing(builder: Builder, pack: Pack, cells: int, packed: int) -> dict[Tensor, int]:
    """Each scalar of the pack is the number whose digits are its bytes."""
    name, shape = f"pack {pack.start}", (pack.length,)
    slots = [Tensor(f"{name}.{at}", Section.WITNESS, shape) for at in range(pack.slots)]
    scalars = Tensor(name, Section.WEIGHTS, shape)
    digits = Value(tuple((slot, 1 << SLOT_BITS * at) for at, slot in enumerate(slots)))
    at = indices_of(shape)
    builder.require(name, at, total((digits - Value.of_limbs([scalars]))[at]))
    first = cells + pack.cells.start
    addresses = {slot: first + at * pack.length for at, slot in enumerate(slots)}
    return addresses | {scalars: packed + pack.start}
