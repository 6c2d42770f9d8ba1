"""Checks a relay's turns, sums, draws, votes and results again, from the chain alone."""

from collections.abc import Iterator

from covey.client.base.settings import InvalidConfig
from covey.client.chain.connection import Chain
from covey.client.chain.manifest import ForeignCode
from covey.client.federation.audit import CONTRACT, Audit, Finding
from covey.client.project.folder import Project
from covey.client.relay.audit_proofs import check_results, check_sums
from covey.client.relay.contract import RelayContract
from covey.client.relay.draw import committee_of, is_signature
from covey.client.relay.plan import RelayPlan
from covey.client.relay.record import Proposal, Record, Turn
from covey.client.relay.terms import RelayTerms, WrongTerms
from covey.coalition.voting.ballot import VoteRange
from covey.coalition.voting.rule import InvalidRule
from covey.coalition.voting.verdict import accepts, has_quorum
from covey.prover.layers.base import InvalidNetwork


def audit(
    chain: Chain,
    address: str,
    project: Project | None = None,
    kind: type[RelayContract] = RelayContract,
) -> Audit:
    contract, result = kind(chain, address), Audit()
    try:
        contract.check_code()
    except ForeignCode as error:
        result.findings.append(Finding(None, CONTRACT, str(error)))
    try:
        terms = contract.terms()
        plan = RelayPlan.read(contract) if contract.has_proofs else None
    except (WrongTerms, InvalidRule, InvalidConfig, InvalidNetwork) as error:
        result.findings.append(Finding(None, "the organizer", str(error)))
        return result

    status = contract.status()
    record = Record(contract, status.block)
    result.findings += _check_order(terms, record)
    for turn in record.turns:
        causes = _check_turn(contract, terms, turn)
        result.findings += (Finding(turn.number, CONTRACT, cause) for cause in causes)
    decided = [proposal for _, proposal in record.decided()]
    if status.model != [terms.initial_model, *(p.model for p in decided if p.accepted)][-1]:
        cause = "its model is not the last one accepted"
        result.findings.append(Finding(status.moment.round, CONTRACT, cause))
    result.checked = {
        "rounds": len(record.turns),
        "tickets": sum(len(turn.tickets) for turn in record.turns),
        "votes": sum(len(proposal.ballots) for proposal in decided),
        "verdicts": len(decided),
    }
    if plan:
        result.findings += check_sums(contract, plan, record, project)
        result.findings += check_results(contract, plan, record)
        updates = sum(len(summed.posted) for summed in record.sums.values())
        result.checked |= {"updates": updates, "results": len(record.results)}
    return result


def _check_order(terms: RelayTerms, record: Record) -> Iterator[Finding]:
    place, parallel = 0, False
    for turn in record.turns:
        if parallel := parallel or terms.parallel(len(turn.members)):
            if turn.partner:
                yield Finding(turn.number, CONTRACT, "it had one partner in place of a hidden sum")
            continue
        place = place if place < len(turn.members) else 0
        in_turn = [*range(place, len(turn.members)), *range(place)]
        place = next((at for at in in_turn if turn.members[at] not in turn.away), place)
        if turn.members[place : place + 1] != (turn.partner,):
            yield Finding(turn.number, CONTRACT, f"it was not the turn of {turn.partner}")
        place += 1


def _check_turn(contract: RelayContract, terms: RelayTerms, turn: Turn) -> Iterator[str]:
    validators = turn.candidates
    everyone = len(validators) + turn.voters_away
    if not has_quorum(len(validators), everyone):
        yield "it opened although over a third of the validators were away"
    if terms.rule.liars and everyone < terms.rule.fewest_validators:
        yield f"{len(validators)} validators cannot withstand the rule's liars"
        return
    if len(validators) > terms.rule.committee:
        yield from _check_tickets(contract, turn, validators)
        enough = has_quorum(len(turn.tickets), len(validators))
        validators = committee_of(turn.tickets, terms.rule.committee) if enough else set()
        if turn.committee not in (None, validators):
            yield "the committee is not the holders of the lowest tickets"
    tries = terms.tries if turn.partner else 1
    if len(turn.proposals) > tries or any(p.accepted for p in turn.proposals[:-1]):
        yield "the partner got more tries than the terms allow"
    for proposal in turn.proposals:
        for cause in _check_proposal(contract, terms, turn, proposal, validators):
            yield f"on try {proposal.attempt}, {cause}"


def _check_tickets(contract: RelayContract, turn: Turn, candidates: set[str]) -> Iterator[str]:
    for member, signature in turn.tickets.items():
        if member not in candidates or member not in turn.keys:
            yield f"{member} had no right to a ticket"
            continue
        key, salt = turn.keys[member]
        if not is_signature(key, contract.draw_message(member, turn.number, salt), signature):
            yield f"the ticket of {member} is not its signature on the round"


def _check_proposal(
    contract: RelayContract, terms: RelayTerms, turn: Turn, proposal: Proposal, validators: set[str]
) -> Iterator[str]:
    seals, span = dict(proposal.seals), VoteRange.of(terms.rule)
    voters = {ballot.validator for ballot in proposal.ballots}
    if len(seals) < len(proposal.seals) or len(voters) < len(proposal.ballots):
        yield "a validator voted twice"
    for stranger in sorted((voters | seals.keys()) - validators):
        yield f"{stranger} voted without being a validator"
    for voter, vote, salt in proposal.ballots:
        seal = contract.vote_seal(turn.number, proposal.attempt, proposal.model, voter, vote, salt)
        if seals.get(voter) != seal:
            yield f"the vote of {voter} is not one that it sealed in time"
        if not span.lowest <= vote <= span.highest:
            yield f"the vote of {voter} is out of range"
    votes = [ballot.vote for ballot in proposal.ballots]
    bar = terms.bar_for(len(turn.candidates), turn.voters_away)
    if proposal.accepted not in (None, bar is None or accepts(bar, votes)):
        verdict = "accepted" if proposal.accepted else "refused"
        yield f"the proposal was {verdict} against its votes"
