"""The graph of parties, drawn with each coalition on a ring of its own."""

import cmath
import math
from collections.abc import Mapping

import networkx as nx

from covey.client.report.charts import colour, drawing
from covey.client.report.page import Element, element

_NODE = 13.0  # radius
_MARGIN = 2 * _NODE
_LEAST_WIDTH = 320.0
_GREY = "#9aa5b4"
_NONE = -1


def coalition_graph(
    graph: nx.Graph, coalitions: Mapping[int, int], scores: Mapping[int, float]
) -> Element:
    """Draw the graph by coalition. Parties are shown from 1, and those who sat out are grey."""
    groups: dict[int, list[int]] = {}
    for party in sorted(graph):
        groups.setdefault(coalitions.get(party, _NONE), []).append(party)
    largest = max(map(len, groups.values()))
    ring = max(2.8 * _NODE, 2.8 * _NODE * largest / math.tau)
    cell = ring + _MARGIN
    centres = _centres(len(groups), cell + _NODE / 2)
    half_width = max(_LEAST_WIDTH / 2, max(abs(centre.real) for centre in centres) + cell)
    half_height = max(abs(centre.imag) for centre in centres) + cell
    middle = complex(half_width, half_height)

    discs, nodes, places = [], [], {}
    for centre, (group, members) in zip(centres, sorted(groups.items()), strict=True):
        fill, at = _GREY if group == _NONE else colour(group), middle + centre
        discs.append(_circle(at, cell - 4, fill=fill, opacity=0.1))
        for seat, party in enumerate(members):
            angle = math.tau * (seat / len(members) - 0.22)
            places[party] = place = at + (cmath.rect(ring, angle) if len(members) > 1 else 0)
            where = "sat out" if group == _NONE else f"coalition {group + 1}"
            score = f", score {scores[party]:.1%}" if party in scores else ""
            tip = element("title", f"Party {party + 1}: {where}{score}")
            label = element("text", str(party + 1), x=place.real, y=place.imag, class_="node")
            nodes.append(element("g", tip, _circle(place, _NODE, fill=fill), label))

    edges = []
    for first, second in graph.edges:
        start, end = places[first], places[second]
        edge = element("line", x1=start.real, y1=start.imag, x2=end.real, y2=end.imag, stroke=_GREY)
        if first in coalitions and coalitions[first] == coalitions.get(second):
            edge.attrib |= {"stroke": colour(coalitions[first]), "stroke-width": "2"}
        edges.append(edge)
    description = f"{len(graph)} parties in {len(set(coalitions.values()))} coalitions"
    return drawing(2 * half_width, 2 * half_height, description, [*discs, *edges, *nodes])


def _centres(count: int, radius: float) -> list[complex]:
    """Discs of that radius in rows, every other row shifted so that few edges run through one."""
    columns = math.ceil(math.sqrt(count))
    cells = (divmod(index, columns) for index in range(count))
    places = [complex(2 * column + row % 2, math.sqrt(3) * row) for row, column in cells]
    middle = complex(max(place.real for place in places), places[-1].imag) / 2
    return [radius * (place - middle) for place in places]


def _circle(centre: complex, radius: float, **style: str | float) -> Element:
    return element("circle", cx=centre.real, cy=centre.imag, r=radius, **style)
