"""Random games, and stability checked from the definition."""

import math
import random
from collections import Counter
from dataclasses import dataclass
from itertools import combinations

import networkx as nx

from covey.coalition.game.encoding import NO_COALITION
from covey.coalition.game.rules import Limits, random_graph
from covey.coalition.game.solve import form_coalitions


@dataclass
class Game:
    graph: nx.Graph
    scores: dict
    limits: Limits
    seed: bytes
    previous: dict

    def solve(self):
        return form_coalitions(self.graph, self.scores, self.limits, self.seed, self.previous)


def encode_partition(partition, parties):
    return b"".join(partition.get(party, NO_COALITION).to_bytes(2) for party in range(parties))


def random_game(number, most=24):
    """Often tight in size or locality, with tied scores, absentees and any previous partition."""
    rng = random.Random(number)
    parties, coalitions = rng.randint(1, most), rng.randint(1, 6)
    graph = random_graph(parties, rng.choice([1, 3, 3, 6, 12]), number)
    places = rng.randint(1, parties)
    labels = [rng.randrange(places) for _ in graph]
    nx.set_node_attributes(graph, dict(enumerate(labels)), "locality")
    tightest = math.ceil(max(Counter(labels).values()) / coalitions)
    limits = Limits(
        coalitions,
        math.ceil(parties / coalitions) + rng.choice([0, 0, 1, 5]),
        rng.choice([0, tightest, tightest, tightest + 1]),
    )
    top, present = rng.choice([3, 10**6, 2**32 - 1]), rng.choice([1, 1, 0.8])
    scores = {party: rng.randrange(top) for party in graph if rng.random() < present}
    known = rng.choice([0, 0.7, 1])
    previous = {party: rng.randrange(coalitions + 1) for party in graph if rng.random() < known}
    return Game(graph, scores, limits, rng.randbytes(32), previous)


def utility(game, partition, party):
    """The weight of its friends inside its coalition, plus that of its foes outside."""
    scores = game.scores
    total = sum(scores.values())

    def above_mean(one):
        return scores[one] * len(scores) > total

    return sum(
        scores[party] + scores[other]
        for other in game.graph[party]
        if other in scores
        and (above_mean(party) == above_mean(other)) == (partition[party] == partition[other])
    )


def is_allowed(game, partition):
    limits = game.limits
    crowds = Counter((at, game.graph.nodes[party]["locality"]) for party, at in partition.items())
    return (
        all(0 <= at < limits.coalitions for at in partition.values())
        and all(size <= limits.cap for size in Counter(partition.values()).values())
        and all(size <= (limits.locality_limit or size) for size in crowds.values())
    )


def improvements(game, partition):
    """Every allowed move or swap in which somebody who steps gains and nobody who steps loses."""
    moves = [{party: at} for party in partition for at in range(game.limits.coalitions)]
    swaps = [{a: partition[b], b: partition[a]} for a, b in combinations(partition, 2)]
    found = []
    for step in moves + swaps:
        after = partition | step
        gains = [utility(game, after, party) - utility(game, partition, party) for party in step]
        if min(gains) >= 0 < max(gains) and is_allowed(game, after):
            found.append(step)
    return found
