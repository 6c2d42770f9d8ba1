"""Moves and swaps until no party can gain.

A party's utility is, up to a constant, the *pull* of its coalition: the sum of its signed edges
into it. Every step raises the sum of the edges inside coalitions, so the game ends.
"""

from typing import NamedTuple

import numpy as np

from covey.coalition.game.board import NOWHERE, Board, admits, is_crowded, join, leave
from covey.coalition.game.rules import Integers
from covey.prover.jit import managed_kernel, managed_subroutine

UNKNOWN = 0
ANYWHERE = -1
HIGHEST = 2**63 - 1


class Lists(NamedTuple):
    """List `i` is `items[starts[i] : starts[i + 1]]`."""

    starts: Integers
    items: Integers


class Ties(NamedTuple):
    neighbours: Lists  # by party, ascending
    weights: Integers  # beside `neighbours.items`
    locals: Lists  # the parties of each locality
    # The rest only saves work, and has no effect on the result.
    pull: Integers  # by coalition, on the party whose turn it is; zero between turns
    reach: Integers  # by party: bit c % 64 is set if it might accept coalition c


def make_ties(board: Board, edges: Integers, weights: Integers) -> Ties:
    parties = len(board.coalition)
    # Higher ends come first, so that a stable sort of sorted edges leaves each list ascending.
    starts, order = _group(np.concatenate([edges[:, 1], edges[:, 0]]), parties)
    return Ties(
        neighbours=Lists(starts, np.concatenate([edges[:, 0], edges[:, 1]])[order]),
        weights=np.concatenate([weights, weights]).astype(np.int64)[order],
        locals=_group(board.locality, parties),
        pull=np.zeros_like(board.size),
        reach=np.zeros(parties, np.int64),
    )


def _group(keys: Integers, count: int) -> Lists:
    order = np.argsort(keys, kind="stable")
    return Lists(np.searchsorted(keys[order], np.arange(count + 1)), order)


@managed_kernel
def settle(board: Board, ties: Ties, players: Integers) -> None:
    """Give `players` turns in rotation until each has had one without a change."""
    turn = quiet = 0
    while quiet < len(players):
        party = players[turn]
        edges = range(ties.neighbours.starts[party], ties.neighbours.starts[party + 1])
        for edge in edges:
            ties.pull[board.coalition[ties.neighbours.items[edge]]] += ties.weights[edge]
        target, partner = _best_step(board, ties, party)
        for edge in edges:
            ties.pull[board.coalition[ties.neighbours.items[edge]]] = 0
        quiet += 1
        if target != NOWHERE:
            _step(board, ties, party, target, partner)
            quiet = 0
        turn = (turn + 1) % len(players)


@managed_subroutine
def _best_step(board: Board, ties: Ties, party: int) -> tuple[int, int]:
    """The best coalition that `party` can enter, and whom it swaps with if it cannot just move."""
    home = board.coalition[party]
    level = _next_level(board, ties, party, HIGHEST)
    while level > ties.pull[home]:
        target, partner = _enter(board, ties, party, level)
        if target != NOWHERE:
            return target, partner
        level = _next_level(board, ties, party, level)

    # A coalition can also be better for the very reason that a foe leaves it.
    for edge in range(ties.neighbours.starts[party], ties.neighbours.starts[party + 1]):
        foe = ties.neighbours.items[edge]
        target = board.coalition[foe]
        tempting = target != home and ties.pull[target] - ties.weights[edge] > ties.pull[home]
        if tempting and ties.weights[edge] < 0 and _can_swap(board, ties, party, foe):
            return target, foe
    return NOWHERE, NOWHERE


@managed_subroutine
def _next_level(board: Board, ties: Ties, party: int, ceiling: int) -> int:
    """The highest pull below `ceiling`, counting zero whether or not a coalition has it."""
    level = 0 if ceiling > 0 else -HIGHEST
    for edge in range(ties.neighbours.starts[party], ties.neighbours.starts[party + 1]):
        pull = ties.pull[board.coalition[ties.neighbours.items[edge]]]
        if level < pull < ceiling:
            level = pull
    return level


@managed_subroutine
def _enter(board: Board, ties: Ties, party: int, level: int) -> tuple[int, int]:
    """The first coalition with a pull of `level` that `party` can move or swap into."""
    first, last = ties.neighbours.starts[party], ties.neighbours.starts[party + 1]
    # Only a pull of zero can come from a coalition that holds no neighbour.
    candidates = len(board.size) if level == 0 else last - first
    for index in range(candidates):
        if level == 0:
            target = (board.coalition[party] + index) % candidates
        else:
            target = board.coalition[ties.neighbours.items[first + index]]
        if ties.pull[target] != level:
            continue
        if admits(board, target, party):
            return target, NOWHERE
        partner = _find_partner(board, ties, party, target)
        if partner != NOWHERE:
            return target, partner
    return NOWHERE, NOWHERE


@managed_subroutine
def _find_partner(board: Board, ties: Ties, party: int, target: int) -> int:
    """The first member of `target` who can swap with `party`, going round the seats.

    Each party starts at another seat, or those who refuse would gather where all searches begin.
    """
    size = board.size[target]
    first = ties.locals.starts[board.locality[party]]
    last = ties.locals.starts[board.locality[party] + 1]
    if last - first < size and is_crowded(board, target, party):
        # Only one of its own locality can make room: the same answer from a shorter list.
        partner, nearest = NOWHERE, size
        for other in ties.locals.items[first:last]:
            distance = (board.seat[other] - party) % size
            closer = board.coalition[other] == target and distance < nearest
            if closer and _can_swap(board, ties, party, other):
                partner, nearest = other, distance
        return partner

    home, members, reach = 1 << (board.coalition[party] & 63), board.members[target], ties.reach
    seat = party % size
    for _ in range(size):
        other = members[seat]
        if reach[other] == UNKNOWN:
            reach[other] = _reach(board, ties, other)
        if reach[other] & home and _can_swap(board, ties, party, other):
            return int(other)
        seat = seat + 1 if seat + 1 < size else 0
    return NOWHERE


@managed_subroutine
def _reach(board: Board, ties: Ties, party: int) -> int:
    """A party that is drawn to its coalition accepts another only for friends who outweigh that."""
    home = board.coalition[party]
    inside = outside = friendly = 0
    for edge in range(ties.neighbours.starts[party], ties.neighbours.starts[party + 1]):
        coalition = board.coalition[ties.neighbours.items[edge]]
        if coalition == home:
            inside += ties.weights[edge]
        elif ties.weights[edge] > 0:
            outside += ties.weights[edge]
            friendly |= 1 << (coalition & 63)
    if inside <= 0:
        return ANYWHERE
    if outside < inside:
        friendly = 0
    return int(friendly | 1 << (home & 63))


@managed_subroutine
def _can_swap(board: Board, ties: Ties, party: int, other: int) -> bool:
    """Whether `party` gains, `other` does not lose, and the limits hold. Their edge stays cut."""
    home, target = board.coalition[party], board.coalition[other]
    mutual = gain = 0
    for edge in range(ties.neighbours.starts[other], ties.neighbours.starts[other + 1]):
        neighbour = ties.neighbours.items[edge]
        if neighbour == party:
            mutual = ties.weights[edge]
        elif board.coalition[neighbour] == home:
            gain += ties.weights[edge]
        elif board.coalition[neighbour] == target:
            gain -= ties.weights[edge]
    if gain < 0 or ties.pull[target] - mutual <= ties.pull[home]:
        return False
    if board.locality[party] == board.locality[other]:
        return True
    return not is_crowded(board, target, party) and not is_crowded(board, home, other)


@managed_subroutine
def _step(board: Board, ties: Ties, party: int, target: int, partner: int) -> None:
    home = board.coalition[party]
    leave(board, party)
    _forget_around(ties, party)
    if partner != NOWHERE:
        leave(board, partner)
        _forget_around(ties, partner)
        join(board, partner, home)
    join(board, party, target)


@managed_subroutine
def _forget_around(ties: Ties, party: int) -> None:
    ties.reach[party] = UNKNOWN
    for edge in range(ties.neighbours.starts[party], ties.neighbours.starts[party + 1]):
        ties.reach[ties.neighbours.items[edge]] = UNKNOWN
