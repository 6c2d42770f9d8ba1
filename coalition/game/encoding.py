"""The packed forms in which the contract takes a game and gives its partition."""

import networkx as nx
import numpy as np

from covey.coalition.game.bounds import MAX_EDGES, MAX_PARTIES
from covey.coalition.game.rules import InvalidGame, numbered_localities, sorted_edges

NO_COALITION = 0xFFFF


def encode_edges(graph: nx.Graph) -> bytes:
    edges = sorted_edges(graph)
    if len(graph) > MAX_PARTIES or len(edges) > MAX_EDGES:
        raise InvalidGame(
            f"the graph has {len(graph):,} parties and {len(edges):,} edges; "
            f"the contract takes at most {MAX_PARTIES:,} and {MAX_EDGES:,}"
        )
    return edges.astype(">u2").tobytes()


def encode_localities(graph: nx.Graph) -> bytes:
    return numbered_localities(graph).astype(">u2").tobytes()


def decode_graph(localities: bytes, edges: bytes) -> nx.Graph:
    graph = nx.Graph()
    numbers = np.frombuffer(localities, ">u2").tolist()
    graph.add_nodes_from((party, {"locality": number}) for party, number in enumerate(numbers))
    graph.add_edges_from(np.frombuffer(edges, ">u2").reshape(-1, 2).tolist())
    return graph


def decode_partition(data: bytes) -> dict[int, int]:
    numbers = np.frombuffer(data, ">u2").tolist()
    return {party: number for party, number in enumerate(numbers) if number != NO_COALITION}
