"""The members' graph and limits, from [exchange.graph]."""

from collections.abc import Sequence

import networkx as nx

from covey.client.project.exchange_settings import GraphSettings
from covey.coalition.game.rules import Limits, random_graph

MEAN_DEGREE = 8


def members_graph(settings: GraphSettings, members: Sequence[str]) -> tuple[nx.Graph, Limits]:
    """Build the graph of today's members, passing over the addresses of any others."""
    numbers = {address: number for number, address in enumerate(members)}
    if settings.edges is None:
        graph = random_graph(len(members), MEAN_DEGREE, seed=0)
    else:
        graph = nx.empty_graph(len(members))
        graph.add_edges_from(
            (numbers[first], numbers[second])
            for first, second in settings.edges
            if first in numbers and second in numbers
        )
    for locality, addresses in settings.localities.items():
        for address in numbers.keys() & addresses:
            graph.nodes[numbers[address]]["locality"] = locality
    return graph, settings.limits(len(members))
