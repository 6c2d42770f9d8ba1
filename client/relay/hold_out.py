"""Which of a member's examples it trains on, which it votes with, and which it seals.

Votes steer the model, so the rows behind them would flatter the closing result: the three parts
share no row. A keyed hash of each input orders the rows, so the order of the file does not matter,
and the copies of a record stay together.
"""

import hashlib
import json
import secrets
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey.client.base.state import StateFolder
from covey.client.data.examples import DataError, Examples, Indices
from covey.client.project.relay_settings import FEWEST_TEST_EXAMPLES, SEALED_SIZES, RelaySettings
from covey.client.relay.row_traces import found_again, traces_of
from covey.prover.tallies.task import TaskKind

FEWEST_OF_AN_OUTCOME = 5
# More rows than this with one input are different people who share a profile, and not copies.
_MOST_COPIES = 3
HELD_OUT_FILES = _KEY, _HELD_OUT, _TRACES = "hold-out-key", "held-out-rows", "held-out-traces"

Places = NDArray[np.uint64]


class Rows(NamedTuple):
    """The three parts of a member's examples, by their numbers and in a random order."""

    training: Indices
    voting: Indices
    sealed: Indices

    @property
    def too_few(self) -> bool:
        """Whether the member has nothing to vote with."""
        return not len(self.voting)


def hold_out_key(state: StateFolder) -> bytes:
    return state.once(_KEY, lambda: secrets.token_bytes(32))


def own_rows(
    examples: Examples, settings: RelaySettings, state: StateFolder, private: bool = False
) -> Rows:
    """Split a member's examples once, and find the same parts after every restart.

    Rows that are added later go to training, and one that is edited keeps its part. If too few
    voting rows are left to hide a record, training rows fill up.
    """
    key = hold_out_key(state)
    if private:
        return split_rows(examples, settings, key, private)
    names = _names(hashes := places_of(examples, key))

    def first_split() -> bytes:
        _, *held = split_rows(examples, settings, key)
        return json.dumps([[names[row] for row in part] for part in held]).encode()

    rows = {name: row for row, name in enumerate(names)}
    held = json.loads(state.once(_HELD_OUT, first_split))
    both = np.array([rows.get(name, -1) for part in held for name in part], np.int64)
    traces = state.once(_TRACES, lambda: traces_of(examples, hashes, both))
    parts = np.split(found_again(traces, examples, hashes, both), [len(held[0])])
    voting, sealed = (part[part >= 0] for part in parts)
    places = _record_places(examples, key)
    if held[0]:
        order = np.concatenate([voting, _with_training(places, voting, sealed).training])
        most = max(len(voting), len(examples) // 2)
        sizes = range(max(len(voting), FEWEST_TEST_EXAMPLES), most + 1)
        voting = _first_that_hide(examples, order, sizes)
    return _with_training(places, voting, sealed)


def split_rows(
    examples: Examples, settings: RelaySettings, key: bytes, private: bool = False
) -> Rows:
    """Hold out a fair sample of the outcomes to seal, and another to vote with.

    Each grows beyond its share until it hides its records. If that takes over half of the rows,
    the member has too few, and trains on all. Under a privacy budget nothing is sealed, and a row's
    side depends on no other row.
    """
    nothing = np.empty(0, np.int64)
    if private:
        places = places_of(examples, key)
        order = np.argsort(places, kind="stable")
        count = int((places / 2.0**64 < settings.held_out).sum())
        if len(examples) - count < 2:
            raise DataError(
                f"relay.held_out = {settings.held_out} leaves {len(examples) - count} of "
                f"{len(examples)} examples for training; a member needs 2"
            )
        return Rows(order[count:], order[:count], nothing)
    places, wanted = _record_places(examples, key), round(settings.held_out * len(examples))
    order = _in_proportion(places, _outcomes(examples))
    sealed = nothing
    if sizes := [size for size in SEALED_SIZES if size <= settings.sealed_examples]:
        usual = max(size for size in sizes if size <= max(wanted // 2, sizes[0]))
        sealed = _to_seal(examples, order, sizes[sizes.index(usual) :])
        order = order[~np.isin(places[order], places[sealed])] if len(sealed) else nothing
    count = wanted - len(sealed)
    count = count if settings.fresh_tests else min(count, settings.test_examples)
    room = max(wanted, len(examples) // 2) - len(sealed)
    voting = _first_that_hide(examples, order, range(max(count, FEWEST_TEST_EXAMPLES), room + 1))
    rows = _with_training(places, voting, sealed)
    return (
        _with_training(places, nothing, nothing) if rows.too_few or len(rows.training) < 2 else rows
    )


def rows_for_a_vote(tests: Examples, order: Indices, count: int) -> Indices:
    """The first `count` rows in this order, and as many more as it takes to hide a record."""
    if count >= len(order):
        return order
    rows = _first_that_hide(tests, order, range(count, len(order)))
    return rows if len(rows) else order


def is_rare(examples: Examples) -> NDArray[np.bool_]:
    """The examples that a test rests on: events, all classes but the commonest, or every number."""
    if examples.kind is TaskKind.NUMBER:
        return np.ones(len(examples), np.bool_)
    outcomes = _outcomes(examples)
    is_survival = examples.kind is TaskKind.SURVIVAL
    return np.asarray(outcomes != (0 if is_survival else np.bincount(outcomes).argmax()))


def places_of(examples: Examples, key: bytes) -> Places:
    """A random number for each example, which its input and the key fix."""
    digests = (hashlib.blake2b(row.tobytes(), key=key, digest_size=8) for row in examples.inputs)
    return np.frombuffer(b"".join(one.digest() for one in digests), "<u8")


def _record_places(examples: Examples, key: bytes) -> Places:
    """As `places_of`, but rows that only share a common profile each get a place of their own."""
    places = places_of(examples, key).copy()
    _, profiles, counts = np.unique(places, return_inverse=True, return_counts=True)
    names = _names(places)
    for row in np.flatnonzero(counts[profiles] > _MOST_COPIES):
        places[row] = int.from_bytes(hashlib.blake2b(names[row].encode(), digest_size=8).digest())
    return places


def _names(places: Places) -> list[str]:
    """A name for each row: its place, and how many rows had that place so far."""
    seen, names = Counter[int](), []
    for place in places.tolist():
        seen[place] += 1
        names.append(f"{place:x}.{seen[place]}")
    return names


def _outcomes(examples: Examples) -> NDArray[Any]:
    return examples.y[:, 1] if examples.kind is TaskKind.SURVIVAL else examples.strata()


def _in_proportion(places: Places, outcomes: NDArray[Any]) -> Indices:
    """An order of the rows in which every stretch has the outcomes in proportion."""
    positions = np.empty(len(places))
    for outcome in np.unique(outcomes):
        alike = outcomes == outcome
        ranks = np.searchsorted(np.sort(places[alike]), places[alike])
        positions[alike] = (ranks + 0.5) / len(ranks)
    return np.lexsort((places, positions))


def _to_seal(examples: Examples, order: Indices, sizes: list[int]) -> Indices:
    """Rows to seal, in one of these sizes. A very rare outcome gets more than its proportion."""
    if len(rows := _first_that_hide(examples, order, sizes)):
        return rows
    rows = _first_that_hide(examples, order, range(sizes[-1], len(order) // 4 + 1))
    return rows[np.sort(np.argsort(~is_rare(examples)[rows], kind="stable")[: sizes[-1]])]


def _first_that_hide(examples: Examples, order: Indices, sizes: range | list[int]) -> Indices:
    """The first rows, in the smallest of these numbers that hides a record. Else none."""
    rare = np.cumsum(is_rare(examples)[order])
    hiding = (n for n in sizes if n <= len(order) and rare[n - 1] >= FEWEST_OF_AN_OUTCOME)
    return order[: next(hiding, 0)]


def _with_training(places: Places, voting: Indices, sealed: Indices) -> Rows:
    """All other rows are for training, but for copies of one that is held out."""
    order = np.argsort(places, kind="stable")
    is_held = np.isin(places[order], places[np.concatenate([voting, sealed])])
    return Rows(order[~is_held], voting, sealed)
