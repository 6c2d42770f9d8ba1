"""A simulation's HTML page and CSV file."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from covey.client.data.writers import write_rows
from covey.client.report.charts import line_chart
from covey.client.report.page import (
    Element,
    figure,
    section,
    shaded,
    side_by_side,
    table,
    tiles,
    write_page,
)
from covey.client.report.rounds import METRIC_NAMES, RoundSummary, party_name, round_sections
from covey.client.simulation.results import SimulationResult
from covey.client.simulation.world import World
from covey.coalition.merge.batch import merge_metric
from covey.coalition.score import MILLION, parts_of
from covey.prover.tallies.task import Metric

# Beyond this, tables of every party and drawings of the graph are too large to read.
_MOST_PARTIES_SHOWN = 100


def write_results(folder: Path, world: World, result: SimulationResult) -> tuple[Path, Path]:
    page, sheet = folder / "report.html", folder / "results.csv"
    settings = result.settings
    data = "real sites" if settings.sites else f"{Path(settings.data).name} split {settings.split}"
    subtitle = (
        f"{settings.protocol.capitalize()} protocol, {settings.parties} parties, "
        f"{data}, {Path(settings.model).name}, seed {settings.seed}"
    )
    sections = [_comparison(result)]
    if tables := [
        figure(metric, table(["", *result.curves], rows))
        for metric, rows in site_tables(result).items()
    ]:
        sections.append(section("Sites", side_by_side(*tables)))
    if result.proposals:
        sections.append(_proposals(result))
    if result.relay.sealed_results or result.relay.too_few:
        sections.append(_sealed_results(result))
    if result.rounds and settings.parties <= _MOST_PARTIES_SHOWN:
        sections += round_sections(world.schema, result.metric, list(_summaries(world, result)))
    write_page(page, "Covey simulation", subtitle, sections)
    columns = "method", "round", "party", "attacker", result.metric, "score", "coalition", "neurons"
    write_rows(sheet, columns, _rows(result))
    return page, sheet


def site_tables(result: SimulationResult) -> dict[str, list[list[str]]]:
    """For each metric, a row for each honest site: its file, and each method's final value."""
    tables = defaultdict(list)
    for path, site in zip(result.settings.sites, result.sites, strict=True):
        methods = [metrics for metrics in site.values() if metrics]
        name = "/".join(Path(path).parts[-2:])
        for metric in methods[0] if methods else ():
            tables[metric].append([name, *(f"{one[metric]:.3f}" for one in methods)])
    return tables


def _comparison(result: SimulationResult) -> Element:
    means = result.means
    titles = [f"Round {number + 1}" for number in range(result.settings.rounds)]
    facts = {name: f"{100 * curve[-1]:.1f}%" for name, curve in means.items()}
    metric = METRIC_NAMES[result.metric]
    note = f"The honest parties' mean {metric} after each round, on examples that no round used."
    if result.attackers:
        names = ", ".join(map(party_name, sorted(result.attackers)[:_MOST_PARTIES_SHOWN]))
        note += f" Attack: {result.settings.attack_kind}, by {names}."
    rows = ([title, *map(shaded, row)] for title, *row in zip(titles, *means.values(), strict=True))
    charts = side_by_side(line_chart(titles, means), table(["", *means], rows))
    return section("Covey and the baselines", tiles(facts), charts, note=note)


def _proposals(result: SimulationResult) -> Element:
    verdicts: dict[int | None, list[bool]] = {}
    for proposal in result.proposals:
        verdicts.setdefault(proposal.partner, []).append(proposal.accepted)
    rows = (
        ["Sums" if party is None else party_name(party), str(len(made)), str(sum(made))]
        for party, made in sorted(verdicts.items())
    )
    return section("Proposals", table(["", "Made", "Accepted"], rows))


def _sealed_results(result: SimulationResult) -> Element:
    shown = dict.fromkeys(result.relay.too_few, "too few")
    for party, metrics in result.relay.sealed_results.items():
        shown[party] = ", ".join(f"{METRIC_NAMES[name]} {one:.2f}" for name, one in metrics.items())
    rows = ([party_name(party), shown[party]] for party in sorted(shown)[:_MOST_PARTIES_SHOWN])
    note = "The final model on the examples that each party sealed. A real relay proves these."
    return section("Sealed results", table(["", "Result"], rows), note=note)


def _summaries(world: World, result: SimulationResult) -> Iterator[RoundSummary]:
    shown, in_parts = Metric(result.metric), merge_metric(world.schema.task)
    for number, one in enumerate(result.rounds, start=1):
        values = {party: tallies[shown].value for party, tallies in one.tallies.items()}
        yield RoundSummary(
            f"Round {number}" if one.coalitions else "Closing",
            world.graph,
            {party: score / MILLION for party, score in one.scores.items()},
            {party: value for party, value in values.items() if value is not None},
            {party: parts_of(tallies[in_parts]) for party, tallies in one.tallies.items()},
            one.coalitions,
            one.neurons,
        )


def _rows(result: SimulationResult) -> Iterator[list[object]]:
    """The rows of results.csv. Parties are numbered from 0, as in the JSON."""
    for method, curve in result.curves.items():
        for number, measured in enumerate(curve):
            played = result.rounds[number] if method == "covey" and result.rounds else None
            for party in played.scores if played else measured:
                details: list[object] = [None] * 3
                if played:
                    score = played.scores[party] / MILLION
                    details = [score, played.coalitions[party], played.neurons[party]]
                value = measured[party].metrics[result.metric] if party in measured else None
                is_attacker = int(party in result.attackers)
                yield [method, number + 1, party, is_attacker, value, *details]
