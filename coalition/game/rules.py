"""The limits on a partition, and the graph of parties that it cuts.

Parties are the nodes 0 to N - 1 of a networkx graph. A node's "locality" attribute is any
hashable label; a party without one shares a locality with nobody.
"""

import math
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import chain

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from covey.prover.errors import CoveyError

Integers = NDArray[np.int64]

PARTIES_PER_COALITION = 10


class InvalidGame(CoveyError):
    """A graph or limits for which there is no partition."""


@dataclass(frozen=True)
class Limits:
    """`coalitions` groups of at most `cap` parties, `locality_limit` a locality (0: any).

    With `fresh_start`, each game starts from a new deal instead of the last partition.
    """

    coalitions: int
    cap: int
    locality_limit: int = 0
    fresh_start: bool = False

    def __post_init__(self) -> None:
        if self.coalitions < 1 or self.cap < 1:
            raise InvalidGame("there must be at least one coalition, with a cap of at least one")
        if self.locality_limit < 0:
            raise InvalidGame("the locality limit cannot be negative")


def default_limits(parties: int, coalitions: int | None = None) -> Limits:
    """One coalition per ten parties unless given, capped a fifth above the even size."""
    if coalitions is None:
        coalitions = max(1, round(parties / PARTIES_PER_COALITION))
    return Limits(coalitions, max(1, math.ceil(6 * parties / (5 * max(coalitions, 1)))))


def check_feasible(graph: nx.Graph, limits: Limits) -> None:
    """Refuse a game with no partition. One that passes has a partition whoever sits out."""
    parties = len(graph)
    if graph.is_directed() or graph.is_multigraph() or set(graph) != set(range(parties)):
        raise InvalidGame("the graph must be simple and undirected, with nodes numbered from 0")
    if parties > limits.coalitions * limits.cap:
        raise InvalidGame(
            f"{parties} parties do not fit {limits.coalitions} coalitions of at most {limits.cap}"
        )
    sizes = Counter(label for _, label in graph.nodes(data="locality") if label is not None)
    for label, size in sizes.most_common(1):
        if 0 < limits.coalitions * limits.locality_limit < size:
            raise InvalidGame(
                f"the {size} parties of locality {label!r} do not fit {limits.coalitions} "
                f"coalitions with at most {limits.locality_limit} of one locality in each"
            )


def numbered_localities(graph: nx.Graph) -> Integers:
    """Each party's locality, numbered from 0 in the order in which they first appear."""
    numbers: dict[Hashable, int] = {}
    labels = dict(graph.nodes(data="locality"))
    keys = ((party,) if labels[party] is None else (None, labels[party]) for party in sorted(graph))
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)


def sorted_edges(graph: nx.Graph) -> Integers:
    """One row an edge, the lower party first, ascending."""
    edges = np.sort(np.fromiter(chain.from_iterable(graph.edges), np.int64).reshape(-1, 2))
    if len(loops := edges[edges[:, 0] == edges[:, 1], 0]):
        raise InvalidGame(f"party {loops[0]} is its own neighbour")
    return edges[np.lexsort((edges[:, 1], edges[:, 0]))]


def random_graph(parties: int, mean_degree: float, seed: int) -> nx.Graph:
    """A uniform graph with that mean degree, or the complete one if it is too small for it."""
    return nx.gnm_random_graph(parties, round(parties * mean_degree / 2), seed=seed)
