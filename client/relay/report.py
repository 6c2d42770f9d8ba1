"""The relay's sections of the HTML report. Test sets are private, so it has votes, not accuracy."""

from collections import Counter
from functools import cache
from itertools import pairwise
from statistics import fmean

from covey.client.chain.connection import Chain
from covey.client.project.folder import Project
from covey.client.relay.contract import RelayContract, RelayPhase
from covey.client.relay.record import Proposal, Record, Turn
from covey.client.relay.terms import RelayTerms, WrongTerms
from covey.client.report.charts import line_chart
from covey.client.report.costs import cost_section, gas_used
from covey.client.report.page import Element, figure, section, table, tiles
from covey.coalition.voting.ballot import UNIT, VoteRange
from covey.coalition.voting.rule import InvalidRule
from covey.coalition.voting.verdict import trim

_MOST_BARS = 12


def sections(
    chain: Chain,
    address: str,
    _project: Project | None = None,
    kind: type[RelayContract] = RelayContract,
) -> list[Element]:
    contract = kind(chain, address)
    try:
        terms = contract.terms()
    except (WrongTerms, InvalidRule):
        return []  # The audit, above, says why.
    record = Record(contract)
    members = dict.fromkeys(member for turn in record.turns for member in turn.members)
    numbers = {member: str(number) for number, member in enumerate(members, start=1)}
    overview = _overview(terms, record, contract.status().model)
    if not record.decided():
        return [overview]
    return [
        overview,
        _proposals(terms, record, numbers),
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


def _proposals(terms: RelayTerms, record: Record, numbers: dict[str, str]) -> Element:
    decided = record.decided()
    series: dict[str, list[float | None]] = {"Trimmed mean vote": [], "Needed": []}
    for turn, proposal in decided:
        bar = terms.bar_for(len(turn.members))
        kept = trim(bar, [ballot.vote for ballot in proposal.ballots])
        series["Trimmed mean vote"].append(fmean(kept) / UNIT)
        series["Needed"].append(None if bar.studentised else bar.critical / len(kept) / UNIT)
    labels = [f"{turn.number}.{proposal.attempt}" for turn, proposal in decided]
    low, high = VoteRange.of(terms.rule).value
    return section(
        "Proposals",
        figure("Votes by round and try", line_chart(labels, series, percent=False)),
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
        numbers.get(turn.partner, turn.partner),
        "accepted" if proposal.accepted else "refused",
        proposal.model.hex()[:12],
        ", ".join(f"{vote:.2g}" for vote in votes),
    ]


def _members(record: Record, numbers: dict[str, str]) -> Element:
    proposed, accepted, voted, missed = (Counter[str]() for _ in range(4))
    for turn, proposal in record.decided():
        voters = {ballot.validator for ballot in proposal.ballots}
        proposed[turn.partner] += 1
        accepted[turn.partner] += bool(proposal.accepted)
        voted.update(voters)
        missed.update((turn.committee or set(turn.members) - {turn.partner}) - voters)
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
