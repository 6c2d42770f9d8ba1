"""The relay's sections of the HTML report. Test sets are private: it has votes and results."""

from collections import Counter
from collections.abc import Iterable
from functools import cache
from itertools import pairwise
from statistics import fmean

from covey.client.base.settings import InvalidConfig
from covey.client.chain.connection import Chain
from covey.client.federation.commands import SiteResult
from covey.client.project.folder import Project
from covey.client.relay.contract import RelayContract
from covey.client.relay.moment import RelayPhase
from covey.client.relay.record import Proposal, Record, Turn
from covey.client.relay.results import site_results
from covey.client.relay.sums import SumRecord
from covey.client.relay.terms import RelayTerms, WrongTerms
from covey.client.report.charts import line_chart
from covey.client.report.costs import cost_section, gas_used
from covey.client.report.page import Element, figure, section, table, tiles
from covey.coalition.voting.ballot import UNIT, VoteRange
from covey.coalition.voting.rule import InvalidRule
from covey.coalition.voting.verdict import trim
from covey.prover.layers.base import InvalidNetwork

_MOST_BARS = 12


def sections(
    chain: Chain,
    address: str,
    _project: Project | None = None,
    kind: type[RelayContract] = RelayContract,
) -> list[Element]:
    contract = kind(chain, address)
    try:
        terms, record = contract.terms(), Record(contract)
        results = site_results(contract, record)
    except (WrongTerms, InvalidRule, InvalidConfig, InvalidNetwork):
        return []  # The audit, above, says why.
    members = dict.fromkeys(member for turn in record.turns for member in turn.members)
    numbers = {member: str(number) for number, member in enumerate(members, start=1)}
    overview = _overview(terms, record, contract.status().model)
    if not record.decided() and not record.sums:
        return [overview]
    return [
        overview,
        *([_results(results, numbers)] if results else []),
        *([_proposals(terms, record, numbers)] if record.decided() else []),
        *([_sums(record, numbers)] if record.sums else []),
        _members(record, numbers),
        _costs(chain, record),
    ]


def _overview(terms: RelayTerms, record: Record, model: bytes) -> Element:
    rule, decided = terms.rule, record.decided()
    facts = {
        "Rounds": str(len(record.turns)),
        "Proposals": str(len(decided)),
        "Accepted": str(sum(bool(proposal.accepted) for _, proposal in decided)),
        "Test": rule.test,
        "Threshold": f"{rule.threshold:g}" + (", calibrated" if rule.calibrated else ""),
    }
    return section("Overview", tiles(facts), note=f"The accepted model has SHA-256 {model.hex()}.")


def _results(results: list[SiteResult], numbers: dict[str, str]) -> Element:
    metrics = list(dict.fromkeys(name for result in results for name in result.metrics))

    def row(result: SiteResult) -> list[str]:
        values = (result.metrics.get(name) for name in metrics)
        shown = ("" if value is None else f"{value:g}" for value in values)
        examples = f"{result.examples:,}" if result.examples else ""
        return [
            numbers.get(result.party, result.party),
            result.why_none or "proved",
            examples,
            *shown,
        ]

    return section(
        "Results",
        table(["Member", "Result", "Sealed examples", *metrics], map(row, results)),
        note="Each site proves the final model's metrics, in 8 bits, on examples that it sealed "
        "when it joined and kept from training and votes. Nobody can prove that its data is real.",
    )


def _sums(record: Record, numbers: dict[str, str]) -> Element:
    def listed(members: Iterable[str]) -> str:
        return ", ".join(numbers[member] for member in members)

    def row(summed: SumRecord) -> list[str]:
        inside = summed.contributors
        left_out = (member for member in summed.roster if member not in inside)
        weights = ", ".join(map(str, summed.weights))
        return [str(summed.number), listed(inside) or "not opened", listed(left_out), weights]

    header = ["Round", "Contributors", "Left out", "Weights, by member"]
    return section("Hidden sums", table(header, map(row, record.sums.values())))


def _proposals(terms: RelayTerms, record: Record, numbers: dict[str, str]) -> Element:
    decided = record.decided()
    series: dict[str, list[float | None]] = {"Trimmed mean vote": [], "Needed": []}
    for turn, proposal in decided:
        if (bar := terms.bar_for(len(turn.candidates), turn.voters_away)) is None:
            for line in series.values():
                line.append(None)
            continue
        kept = trim(bar, [ballot.vote for ballot in proposal.ballots])
        series["Trimmed mean vote"].append(fmean(kept) / UNIT)
        series["Needed"].append(None if bar.studentised else bar.critical / len(kept) / UNIT)
    labels = [f"{turn.number}.{proposal.attempt}" for turn, proposal in decided]
    is_judged = any(mean is not None for mean in series["Trimmed mean vote"])
    low, high = VoteRange.of(terms.rule).value
    return section(
        "Proposals",
        *(
            [figure("Votes by round and try", line_chart(labels, series, percent=False))]
            if is_judged
            else []
        ),
        table(
            ["Round", "Try", "Partner", "Verdict", "Model", "Votes, lowest first"],
            (_row(turn, proposal, numbers) for turn, proposal in decided),
        ),
        note=f"A vote runs from {low:.3g} to {high:.3g}, higher for a better model. "
        "A missing one counts as the lowest.",
    )


def _row(turn: Turn, proposal: Proposal, numbers: dict[str, str]) -> list[str]:
    votes = sorted(ballot.vote / UNIT for ballot in proposal.ballots)
    return [
        str(turn.number),
        str(proposal.attempt),
        numbers.get(turn.partner, turn.partner) if turn.partner else "all",
        "accepted" if proposal.accepted else "refused",
        proposal.model.hex()[:12],
        ", ".join(f"{vote:.2g}" for vote in votes),
    ]


def _members(record: Record, numbers: dict[str, str]) -> Element:
    proposed, accepted, voted, missed = (Counter[str]() for _ in range(4))
    for turn, proposal in record.decided():
        voters = {ballot.validator for ballot in proposal.ballots}
        partners = [turn.partner] if turn.partner else record.sums[turn.number].contributors
        proposed.update(partners)
        accepted.update(partners if proposal.accepted else ())
        voted.update(voters)
        missed.update((turn.committee or turn.candidates) - voters)
    rows = (
        [number, member, *(str(count[member]) for count in (proposed, accepted, voted, missed))]
        for member, number in numbers.items()
    )
    header = ["Member", "Address", "Proposals", "Accepted", "Votes", "Votes missing"]
    return section("Members", table(header, rows))


def _costs(chain: Chain, record: Record) -> Element:
    """Gas and time by phase. Rounds are many, so neighbours share a bar."""
    rounds = record.starts[-1][0]
    span = -(-rounds // _MOST_BARS)
    ranges = [(first, min(first + span - 1, rounds)) for first in range(1, rounds + 1, span)]
    labels = [str(first) if first == last else f"{first}-{last}" for first, last in ranges]
    phases = sorted({phase for _, phase, _ in record.starts} - {RelayPhase.FINISHED})
    gas, seconds = ({phase.name.title(): [0] * len(labels) for phase in phases} for _ in range(2))

    @cache
    def time_of(block: int) -> int:
        return int(chain.web3.eth.get_block(block)["timestamp"])

    for (number, phase), transactions in record.transactions.items():
        if phase in phases:
            gas[phase.name.title()][(number - 1) // span] += gas_used(chain, transactions)
    for (number, phase, start), (_, _, end) in pairwise(record.starts):
        seconds[phase.name.title()][(number - 1) // span] += time_of(end) - time_of(start)
    return cost_section(labels, gas, seconds)
