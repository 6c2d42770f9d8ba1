"""One round's game, from the graph and the scores to a stable partition."""

from collections.abc import Mapping

import networkx as nx
import numpy as np

from covey.coalition.game.affinity import Affinity, by_tier
from covey.coalition.game.board import NOWHERE, starting_board
from covey.coalition.game.dynamics import make_ties, settle
from covey.coalition.game.rules import (
    Integers,
    InvalidGame,
    Limits,
    check_feasible,
    numbered_localities,
    sorted_edges,
)

_MULTIPLIER = 6364136223846793005  # Knuth's, for the modulus 2^64


def form_coalitions(
    graph: nx.Graph,
    scores: Mapping[int, int],
    limits: Limits,
    seed: bytes,
    previous: Mapping[int, int] | None = None,
    affinity: Affinity = by_tier,
) -> dict[int, int]:
    """The coalition of each party that has a score; the others sit the round out.

    The result is stable: within the limits, no party gains by moving, and no two can swap so that
    one gains and neither loses.
    """
    check_feasible(graph, limits)
    if strangers := (scores.keys() | (previous or {}).keys()) - graph.nodes.keys():
        raise InvalidGame(f"party {min(strangers)} is not in the graph")
    if not scores:
        return {}
    parties = len(graph)
    plays = np.zeros(parties, np.bool_)
    plays[list(scores)] = True
    order = turn_order(parties, seed)
    players = order[plays[order]]

    before = np.full(parties, NOWHERE, np.int64)
    if previous and not limits.fresh_start:
        before[list(previous)] = list(previous.values())
    locality = numbered_localities(graph) if limits.locality_limit else np.zeros_like(before)
    board = starting_board(limits, locality, players, before)

    edges = sorted_edges(graph)
    edges = edges[plays[edges].all(axis=1)]
    weights = affinity(edges, scores)
    settle(board, make_ties(board, edges[weights != 0], weights[weights != 0]), players)
    return {party: int(board.coalition[party]) for party in sorted(scores)}


def turn_order(parties: int, seed: bytes) -> Integers:
    """A Fisher-Yates shuffle. The seed is public, so a linear congruence is random enough."""
    order, state = list(range(parties)), int.from_bytes(seed)
    for turn in range(parties):
        state = (state * _MULTIPLIER + 1) % 2**64
        other = (state >> 32) % (turn + 1)
        order[turn], order[other] = order[other], turn
    return np.array(order, np.int64)
