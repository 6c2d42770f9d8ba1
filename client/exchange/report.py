"""The report's sections for an exchange federation, from what its chain holds."""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from itertools import pairwise

import networkx as nx

from covey.client.chain.connection import Chain
from covey.client.data.target import Target
from covey.client.exchange.contract import ExchangeContract
from covey.client.exchange.plan import Plan
from covey.client.exchange.records import ExchangePhase, ExchangeStatus, RoundRecord
from covey.client.report.costs import cost_section, gas_used
from covey.client.report.page import Element, section, table, tiles
from covey.client.report.rounds import METRIC_NAMES, RoundSummary, party_name, round_sections
from covey.coalition.score import MILLION, parts_of
from covey.prover.tallies.task import Task, TaskKind


def sections(contract: ExchangeContract, plan: Plan, target: Target | None) -> list[Element]:
    """The report's sections. Without the members' `target`, classes go by their numbers."""
    status = contract.status()
    records = [contract.round(number) for number in range(1, status.round + 1)]
    # A member keeps one number throughout, although the contract renumbers after a removal.
    everyone = [*(party for record in records for party in record.members), *status.members]
    numbers = {party: number for number, party in enumerate(dict.fromkeys(everyone))}
    rounds = [_summary(plan, numbers, record) for record in records]
    members = [[party_name(number), party] for party, number in numbers.items()]
    return [
        _overview(status, METRIC_NAMES[plan.metric], records, rounds),
        *round_sections(target or _numbered(plan.card.task), plan.metric, rounds),
        *_intervals(plan, numbers, [record for record in records if record.scores]),
        _costs(contract.chain, records),
        section("Rounds", table(_OUTCOME_HEADER, map(_outcome, records))),
        section("Members", table(["", "Account"], [["Organizer", contract.organizer], *members])),
    ]


def _numbered(task: Task) -> Target:
    names = tuple(str(place + 1) for place in range(task.size))
    if task.kind is TaskKind.CLASS:
        return Target(classes=tuple(f"class {name}" for name in names))
    labels = tuple(f"label {name}" for name in names if task.kind is TaskKind.LABELS)
    return Target(kind=task.kind, label_columns=labels)


def _title(record: RoundRecord) -> str:
    return "Closing" if record.closing and record.voided_in is None else f"Round {record.number}"


def _summary(plan: Plan, numbers: Mapping[str, int], record: RoundRecord) -> RoundSummary:
    graph = nx.Graph()
    if record.roster:
        renumbered = {node: numbers[party] for node, party in enumerate(record.members)}
        graph = nx.relabel_nodes(record.roster.graph, renumbered)
    tallies = {numbers[party]: plan.tallies(record, party) for party in record.scores}
    return RoundSummary(
        _title(record),
        graph,
        scores={numbers[party]: score / MILLION for party, score in record.scores.items()},
        values={party: found[plan.metric].value or 0 for party, found in tallies.items()},
        parts={party: parts_of(found[plan.card.metrics[-1]]) for party, found in tallies.items()},
        coalitions={numbers[party]: group for party, group in record.coalitions.items()},
        neurons={numbers[party]: count for party, count in record.merged.items()},
    )


def _intervals(
    plan: Plan, numbers: Mapping[str, int], records: Sequence[RoundRecord]
) -> list[Element]:
    def cell(record: RoundRecord, party: str) -> str:
        if party not in record.scores:
            return "\N{EN DASH}"
        low, high = plan.interval(record, party)
        return f"{100 * record.scores[party] / MILLION:.1f} ({100 * low:.1f} to {100 * high:.1f})"

    rows = (
        [party_name(number), *(cell(record, party) for record in records)]
        for party, number in numbers.items()
    )
    note = "In percent, with 95% intervals for data that has the batch's mix of outcomes."
    scores = section("Scores", table(["", *map(_title, records)], rows), note=note)
    return [scores] if records else []


def _overview(
    status: ExchangeStatus,
    metric: str,
    records: Sequence[RoundRecord],
    rounds: Sequence[RoundSummary],
) -> Element:
    means = [one.mean_value for one in rounds if one.values]
    return tiles(
        {
            "State": status.phase.name.capitalize() if status.over else f"Round {status.round}",
            "Parties": f"{len(status.members):,}",
            "Proofs verified": f"{sum(len(record.outputs) for record in records):,}",
            "Neurons exchanged": f"{sum(sum(one.neurons.values()) for one in rounds):,}",
            f"Latest mean {metric}": f"{means[-1]:.1%}" if means else "none yet",
        }
    )


def _costs(chain: Chain, records: Sequence[RoundRecord]) -> Element:
    times = [_seconds(chain, record) for record in records]
    gas, seconds = {}, {}
    for phase in records[0].phases[: records[0].phases.index(ExchangePhase.FINISHED)]:
        name = phase.name.capitalize()
        gas[name] = [gas_used(chain, record.transactions.get(phase, [])) for record in records]
        seconds[name] = [taken.get(phase, 0) for taken in times]
    return cost_section([*map(_title, records)], gas, seconds)


def _seconds(chain: Chain, record: RoundRecord) -> dict[IntEnum, int]:
    """How long each phase took that has ended."""
    blocks = [*record.phase_blocks.values(), *([record.end_block] if record.end_block else [])]
    times = [chain.web3.eth.get_block(block)["timestamp"] for block in blocks]
    lengths = (end - start for start, end in pairwise(times))
    seconds = dict(zip(record.phase_blocks, lengths, strict=False))
    if record.number == 1:
        seconds.pop(ExchangePhase.OPEN, None)  # that is the time which members took to join
    return seconds


_OUTCOME_HEADER = ("", "Members", "Committed", "Proved", "Merged", "Outcome")


def _outcome(record: RoundRecord) -> list[str]:
    outcome = "completed" if record.completed else "under way"
    if record.voided_in is not None:
        outcome = f"void in its {record.voided_in.name.lower()} phase"
        outcome += ": the organizer's miss" if record.charged else ""
    counts = record.members, record.commitments, record.outputs, record.merged
    return [_title(record), *(f"{len(found):,}" for found in counts), outcome]
