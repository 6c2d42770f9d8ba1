"""The part of a relay's audit that verifies proofs again: of each sum, and of each result."""

from collections import Counter
from collections.abc import Iterator

from eth_utils.crypto import keccak

from covey.client.base.state import StateReader
from covey.client.federation.audit import CONTRACT, Finding
from covey.client.project.folder import Project
from covey.client.relay.contract import RelayContract
from covey.client.relay.evidence import convictions
from covey.client.relay.hearings import Hearings, RuledSum, as_bits
from covey.client.relay.plan import RelayPlan
from covey.client.relay.record import Record
from covey.client.relay.sums import SumRecord
from covey.coalition.voting.verdict import has_quorum
from covey.coalition.voting.weights import member_weights
from covey.prover.circuit.encoding import encode_circuit
from covey.prover.kzg.srs import SetupTooSmall
from covey.prover.proof.statement import InvalidProof, Statement
from covey.prover.proof.update import verify_update
from covey.prover.proof.verifier import verify

Faults = Iterator[tuple[str, str]]  # who, and what


def check_sums(
    contract: RelayContract, plan: RelayPlan, record: Record, project: Project | None
) -> Iterator[Finding]:
    """Check each sum. A member's `project` adds the evidence that its state folders hold."""
    yield from _check_rosters(record)
    proposed = {turn.number: [one.model for one in turn.proposals] for turn in record.turns}
    for number, summed in record.sums.items():
        yield from (Finding(number, *fault) for fault in _check_bounds(contract, plan, summed))
        if proposed[number] not in ([], [summed.agreed and summed.agreed.model]):
            yield Finding(number, CONTRACT, "the proposal is not what the members made of the sum")
    if not record.sums:
        return
    states = list(map(StateReader, project.state_paths())) if project else []
    srs = plan.load_setup(project) if project else None
    hearings, ruled_up_to = Hearings(contract, plan, srs), 0
    try:
        for ruled in hearings.rule(record.sums.values()):
            ruled_up_to = ruled.record.number
            yield from (Finding(ruled_up_to, *fault) for fault in _check_ruling(ruled, states))
    except SetupTooSmall:
        # A mask is disclosed only if its dealer or its holder cheats.
        cause = "a mask is disputed; to see who cheated and check on, audit from a member's project"
        number = min(at for at, one in record.sums.items() if at > ruled_up_to and one.posted)
        yield Finding(number, "a member", cause)


def check_results(contract: RelayContract, plan: RelayPlan, record: Record) -> Iterator[Finding]:
    support, last = Counter(record.named.values()), record.starts[-1][0]
    for member, (model, data, outputs, proof) in record.results.items():
        declared = record.sites[member].declaration
        if not has_quorum(support[keccak(model)], len(record.members)):
            yield Finding(last, member, "its result is not of the model that two thirds named")
        if keccak(data) != declared.seal or plan.closing is None:
            yield Finding(last, member, "its result is not on the data that it sealed")
            continue
        circuit = plan.closing.circuit(declared.sealed_examples)
        encoded, context = encode_circuit(circuit, plan.tau_g2), contract.sites.context(member)
        try:
            verify(circuit, plan.tau_g2, Statement(context, encoded, model, data, outputs), proof)
        except InvalidProof as error:
            yield Finding(last, member, f"the proof of its result is invalid: {error}")


def _check_rosters(record: Record) -> Iterator[Finding]:
    """Weights follow the declarations, and stand once a sum from a model may have opened."""
    members, fixed = {turn.number: turn.members for turn in record.turns}, dict[str, int]()
    most = 0
    for number, summed in record.sums.items():
        sites = {member: record.sites.get(member) for member in members[number]}
        seated = {name: one for name, one in sites.items() if one and one.first_round <= number}
        if summed.roster != list(seated):
            yield Finding(number, CONTRACT, "the sum's roster is not the members that had joined")
        if summed.most_seats < (most := max(most, len(seated))):
            yield Finding(number, CONTRACT, "it lowered how many members may collude")
        declared = [site.declaration.examples for site in seated.values()]
        weights = dict(zip(summed.roster, summed.weights, strict=True))
        expected = fixed or dict(zip(seated, member_weights(declared), strict=True))
        if any(weights[member] != expected[member] for member in weights.keys() & expected.keys()):
            yield Finding(number, CONTRACT, "the weights are not those of the declared examples")
        if summed.agreed and summed.agreed.moved:
            fixed = {}
        elif summed.was_added:
            fixed = fixed or weights


def _check_bounds(contract: RelayContract, plan: RelayPlan, summed: SumRecord) -> Faults:
    for seat, posted in summed.posted.items():
        member, proof = summed.roster[seat], contract.sums.proof(summed, seat)
        context = contract.sums.proof_context(summed.number, member)
        try:
            verify_update(
                plan.tau_g2, plan.blocks, context, posted.weight, posted.commitment, proof
            )
        except InvalidProof as error:
            yield member, f"the proof of its update's bounds is invalid: {error}"


def _check_ruling(ruled: RuledSum, states: list[StateReader]) -> Faults:
    summed, hearing, ruling = ruled
    shown = {seat: why for state in states for seat, why in convictions(state, ruled)}
    yield from ((summed.roster[seat], why) for seat, why in (shown | ruling.cheats).items())
    if (agreed := summed.agreed) is None:
        return
    if list(summed.outcomes.values()).count(agreed) <= hearing.round.tolerated:
        yield CONTRACT, "it took a sum that too few members had named"
    if agreed.contributors != as_bits(ruling.contributors):
        yield CONTRACT, "the members' sum is not over those that its posts leave in"
    for seat, outcome in summed.outcomes.items():
        if outcome != agreed and any(outcome.model):
            yield summed.roster[seat], "it named another sum than the one that the others opened"
