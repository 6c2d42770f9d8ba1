"""The sections that show exchange rounds, whether they ran on a chain or in a simulation."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

import networkx as nx

from covey.client.data.target import Target
from covey.client.report.charts import line_chart
from covey.client.report.coalitions import coalition_graph
from covey.client.report.page import (
    Content,
    Element,
    figure,
    folded,
    gallery,
    section,
    shaded,
    side_by_side,
    table,
)

METRIC_NAMES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "auc": "AUC",
    "r2": "R²",
    "c_index": "concordance",
}


@dataclass(frozen=True)
class RoundSummary:
    """One round's results, from 0 to 1, by party. Parties are the graph's nodes, from 0."""

    title: str
    graph: nx.Graph
    scores: Mapping[int, float]
    values: Mapping[int, float]
    parts: Mapping[int, Iterable[float]] = field(default_factory=dict)
    coalitions: Mapping[int, int] = field(default_factory=dict)
    neurons: Mapping[int, int] = field(default_factory=dict)

    @property
    def mean_value(self) -> float | None:
        return fmean(self.values.values()) if self.values else None


def party_name(party: int) -> str:
    return f"Party {party + 1}"


def round_sections(target: Target, metric: str, rounds: Sequence[RoundSummary]) -> list[Element]:
    if not any(one.values for one in rounds):
        return []
    parties = sorted({party for one in rounds for party in one.graph})
    games = [one for one in rounds if one.coalitions]
    return [
        _values(METRIC_NAMES[metric], parties, rounds),
        *([_coalitions(games), _neurons(parties, games)] if games else []),
        *([_parts(target, [one for one in rounds if one.parts])] if target.task.size > 1 else []),
    ]


def _values(metric: str, parties: list[int], rounds: Sequence[RoundSummary]) -> Element:
    titles = [one.title for one in rounds]
    lines = [[one.values.get(party) for one in rounds] for party in parties]
    means = [one.mean_value for one in rounds]
    rows = zip(["Mean", *map(party_name, parties)], [means, *lines], strict=True)
    return section(
        metric[0].upper() + metric[1:],
        side_by_side(
            line_chart(titles, {"Mean of all parties": means}, lines),
            table(["", *titles], ([name, *map(shaded, line)] for name, line in rows)),
        ),
        note="In percent, on each round's fresh test batch, after training and before merging.",
    )


def _coalitions(games: Sequence[RoundSummary]) -> Element:
    drawn = (
        figure(one.title, coalition_graph(one.graph, one.coalitions, one.scores)) for one in games
    )
    return section(
        "Coalitions",
        gallery(*drawn),
        note="Lines join neighbours in the graph. Grey parties sat the round out.",
    )


def _neurons(parties: list[int], games: Sequence[RoundSummary]) -> Element:
    rows = [
        [party_name(party), *(_count(one.neurons.get(party)) for one in games)] for party in parties
    ]
    rows.append(["Total", *(_count(sum(one.neurons.values())) for one in games)])
    return section(
        "Neurons exchanged",
        table(["", *(one.title for one in games)], rows),
        note="How many each party took from its coalition, by its own count.",
    )


def _count(number: int | None) -> str:
    return "\N{EN DASH}" if number is None else f"{number:,}"


def _parts(target: Target, rounds: Sequence[RoundSummary]) -> Element:
    def of(one: RoundSummary) -> Element:
        rows: list[list[Content]] = [
            [party_name(party), shaded(one.scores.get(party)), *map(shaded, parts)]
            for party, parts in sorted(one.parts.items())
        ]
        return folded(
            one.title, table(["", "Score", *target.output_names], rows), is_open=one is rounds[-1]
        )

    title = "Recall per class" if target.classes else "AUC per label"
    note = "In percent, on the round's test batch, beside the party's score."
    return section(title, *map(of, rounds), note=note)
