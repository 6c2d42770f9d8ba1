"""Neurons cut into pieces, one for each column that they touch, and each piece's own commitment.

A piece is committed on the first powers of tau, wherever its cells lie in their column.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from covey.prover.bn254.buckets import bit_sums, sum_by_digit
from covey.prover.bn254.curve import SCALAR_BYTES, Point
from covey.prover.bn254.horner import sum_of_doublings
from covey.prover.bn254.threads import in_parallel
from covey.prover.constraints.builder import Bytes, Integers
from covey.prover.kzg.commit import blinding_bases
from covey.prover.kzg.srs import Srs
from covey.prover.network.architecture import Architecture
from covey.prover.network.weights import neuron_addresses

BLINDER_BYTES = SCALAR_BYTES
_PIECES_AT_ONCE = 16


@dataclass(frozen=True, eq=False)
class Pattern:
    """Columns that are cut alike, so that one proof serves a random combination of them."""

    columns: list[int]
    pieces: Integers  # [columns, slots]: the piece in each slot of each column
    # One entry for each cell of a column that is in use:
    positions: Integers  # its power of tau in the column
    slots: Integers  # the slot that it belongs to
    places: Integers  # its power of tau in that slot's piece


@dataclass(frozen=True, eq=False)
class Cut:
    """How a model's neurons are cut into pieces, which are numbered by neuron, then by column."""

    addresses: list[Integers]  # by piece: where its cells lie in the model's columns, ascending
    pieces: list[range]  # by neuron
    orders: list[Integers]  # by neuron: for each cell of its pieces, its index in the neuron's row
    patterns: list[Pattern]

    def opening_size(self, neuron: int) -> int:
        return len(self.orders[neuron]) + len(self.pieces[neuron]) * BLINDER_BYTES


@lru_cache(maxsize=2)
def cut_neurons(architecture: Architecture, column_power: int) -> Cut:
    addresses: list[Integers] = []
    pieces, orders = [], []
    for layer in neuron_addresses(architecture):
        for row in layer:
            order = np.argsort(row)
            parts = np.split(row[order], np.flatnonzero(np.diff(row[order] >> column_power)) + 1)
            pieces.append(range(len(addresses), len(addresses) + len(parts)))
            addresses += parts
            orders.append(order)
    return Cut(addresses, pieces, orders, _find_patterns(addresses, column_power))


def _find_patterns(addresses: list[Integers], column_power: int) -> list[Pattern]:
    mask = (1 << column_power) - 1
    held: dict[int, list[int]] = {}
    for piece, cells in enumerate(addresses):
        held.setdefault(int(cells[0]) >> column_power, []).append(piece)
    alike: dict[tuple[bytes, ...], list[int]] = {}
    for column, pieces in sorted(held.items()):
        supports = tuple((addresses[piece] & mask).tobytes() for piece in pieces)
        alike.setdefault(supports, []).append(column)

    def describe(columns: list[int]) -> Pattern:
        supports = [addresses[piece] & mask for piece in held[columns[0]]]
        sizes = list(map(len, supports))
        return Pattern(
            columns,
            pieces=np.array([held[column] for column in columns]),
            positions=np.concatenate(supports),
            slots=np.repeat(np.arange(len(sizes)), sizes),
            places=np.concatenate([np.arange(size) for size in sizes]),
        )

    return [describe(columns) for columns in alike.values()]


def make_opening(cells: Bytes, blinder: int) -> Bytes:
    """A piece's opening: its blinder, least byte first, then its cells."""
    return np.concatenate(
        [np.frombuffer(blinder.to_bytes(BLINDER_BYTES, "little"), np.uint8), cells]
    )


def commit_pieces(srs: Srs, openings: Sequence[Bytes]) -> list[Point]:
    """For each opening, sum(cell * power of tau) + blinder * BLINDING_BASE.

    With the blinder's bytes on bases of their own, that is one addition for each byte.
    """
    longest = max(map(len, openings), default=BLINDER_BYTES)
    bases = np.concatenate([blinding_bases(), srs.span(0, longest - BLINDER_BYTES)])

    def commit_some(start: int, stop: int) -> list[Point]:
        points = list[Point]()
        for first in range(start, stop, _PIECES_AT_ONCE):
            some = openings[first : min(first + _PIECES_AT_ONCE, stop)]
            digits = np.zeros((len(some), max(map(len, some))), np.int16)
            for row, opening in zip(digits, some, strict=True):
                row[: len(opening)] = opening
            terms = bit_sums(sum_by_digit(bases[: digits.shape[1]], digits, 256), 256)
            points += map(sum_of_doublings, np.split(terms, len(some)))
        return points

    parts = in_parallel(commit_some, len(openings), 4 * _PIECES_AT_ONCE)
    return [point for part in parts for point in part]
