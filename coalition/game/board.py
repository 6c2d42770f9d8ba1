"""Who sits where during a game, what the limits allow, and the partition that it starts from."""

from typing import NamedTuple

import numpy as np
from numba import types
from numba.typed import Dict

from covey.coalition.game.rules import Integers, Limits
from covey.prover.jit import managed_kernel, managed_subroutine

NOWHERE = -1


class Board(NamedTuple):
    cap: int
    locality_limit: int
    locality: Integers  # by party
    coalition: Integers  # by party; NOWHERE while it has none
    seat: Integers  # by party: its place in its coalition's row of `members`
    size: Integers  # by coalition
    members: Integers  # one row a coalition
    crowds: dict[int, int]  # by coalition and locality: how many sit there


def starting_board(
    limits: Limits, locality: Integers, players: Integers, previous: Integers
) -> Board:
    """Seat `players`, given in turn order, where they sat before; failing that, deal afresh."""
    board = _empty_board(limits, locality)
    if (previous[players] != NOWHERE).any() and _carry_over(board, players, previous):
        return board
    # Dealing one locality after another keeps within the limits whenever any partition does.
    dealt = np.empty_like(previous)
    _, first_turns, groups = np.unique(locality[players], return_index=True, return_inverse=True)
    order = players[np.argsort(first_turns[groups], kind="stable")]
    dealt[order] = np.arange(len(order)) % limits.coalitions
    board = _empty_board(limits, locality)
    _carry_over(board, order, dealt)
    return board


def _empty_board(limits: Limits, locality: Integers) -> Board:
    cap = min(limits.cap, len(locality))
    return Board(
        cap=cap,
        locality_limit=limits.locality_limit,
        locality=locality,
        coalition=np.full_like(locality, NOWHERE),
        seat=np.zeros_like(locality),
        size=np.zeros(limits.coalitions, np.int64),
        members=np.zeros((limits.coalitions, cap), np.int64),
        crowds=_no_crowds(),
    )


@managed_kernel
def _no_crowds() -> dict[int, int]:
    crowds: dict[int, int] = Dict.empty(types.int64, types.int64)
    return crowds


@managed_kernel
def _carry_over(board: Board, players: Integers, previous: Integers) -> bool:
    """Those who can keep their coalition, then the rest in rotation. False if one fits nowhere."""
    coalitions = len(board.size)
    for party in players:
        if 0 <= previous[party] < coalitions and admits(board, previous[party], party):
            join(board, party, previous[party])
    target = coalitions - 1
    for party in players:
        tried = 0
        while board.coalition[party] == NOWHERE:
            if tried == coalitions:
                return False
            tried += 1
            target = (target + 1) % coalitions
            if admits(board, target, party):
                join(board, party, target)
    return True


@managed_subroutine
def admits(board: Board, coalition: int, party: int) -> bool:
    return board.size[coalition] < board.cap and not is_crowded(board, coalition, party)


@managed_subroutine
def is_crowded(board: Board, coalition: int, party: int) -> bool:
    """Whether `coalition` holds as many parties of `party`'s locality as it may."""
    if board.locality_limit == 0:
        return False
    key = board.locality[party] * len(board.size) + coalition
    return key in board.crowds and board.crowds[key] >= board.locality_limit


@managed_subroutine
def join(board: Board, party: int, coalition: int) -> None:
    board.coalition[party] = coalition
    board.seat[party] = board.size[coalition]
    board.members[coalition, board.size[coalition]] = party
    board.size[coalition] += 1
    if board.locality_limit:
        key = board.locality[party] * len(board.size) + coalition
        board.crowds[key] = board.crowds[key] + 1 if key in board.crowds else 1


@managed_subroutine
def leave(board: Board, party: int) -> None:
    """Take `party` out of its coalition, whose last member takes the free seat."""
    coalition = board.coalition[party]
    board.size[coalition] -= 1
    last = board.members[coalition, board.size[coalition]]
    board.seat[last] = board.seat[party]
    board.members[coalition, board.seat[party]] = last
    if board.locality_limit:
        board.crowds[board.locality[party] * len(board.size) + coalition] -= 1
