"""The gas of a round, fitted to the receipts of each call. Tests hold both sums to receipts."""

from dataclasses import dataclass

from covey.coalition.voting.rule import Rule
from covey.prover.bn254.g2 import G2_BYTES
from covey.prover.circuit.circuit import Circuit
from covey.prover.circuit.cost import estimate_gas
from covey.prover.circuit.encoding import encode_circuit
from covey.prover.circuit.fitting import tallies_cost
from covey.prover.circuit.update import UpdateCircuit
from covey.prover.constraints.relations import Section

_OPEN_POST_AND_CHECK, _CHECK_AND_GAME_PER_PARTY = 263_000, 50_600
_COMMIT, _RECORD_PROOF, _REPORT_MERGED = 45_500, 41_500, 41_000
# What a proof leaves to the joint check, and what that pays for a column that all proofs share.
_PAIRING, _SHARED_COLUMN, _SHARED_COLUMN_ONCE, _SHARED_SCALAR = 125_000, 6_000, 8_700, 500
_GAS_PER_CIRCUIT_BYTE = 12  # which the estimate sends, and an aggregator reads from code
_OPEN_TURN, _PROPOSE, _TICKET, _SEAL_VOTE, _REVEAL_VOTE = 76_000, 91_000, 236_000, 76_000, 91_000
_OPEN_SUM, _OPEN_SUM_PER_SEAT, _RECORD_UPDATE, _CHECK, _ADD = 85_000, 16_000, 69_000, 55_000, 78_000
_GAS_PER_POSTED_BYTE = 24  # sent, and logged


@dataclass(frozen=True)
class Gas:
    """A round's gas. `party` is one party's on average, and `total` that of all members."""

    total: int
    party: int
    organizer: int


def exchange_gas(circuit: Circuit, parties: int) -> Gas:
    """The gas of a round in which nobody misses a deadline, so that the organizer settles it."""
    cost, shared = tallies_cost(circuit), circuit.layout.sections[Section.BATCH].count
    encoded = encode_circuit(circuit, bytes(G2_BYTES))
    recording = _RECORD_PROOF - _GAS_PER_CIRCUIT_BYTE * len(encoded)
    proving = cost.gas + cost.proofs * recording - _PAIRING - shared * _SHARED_COLUMN
    party = _COMMIT + proving + _REPORT_MERGED
    for_each = _CHECK_AND_GAME_PER_PARTY + shared * _SHARED_SCALAR
    organizer = _OPEN_POST_AND_CHECK + shared * _SHARED_COLUMN_ONCE + parties * for_each
    return Gas(organizer + parties * party, party, organizer)


def relay_gas(rule: Rule, members: int) -> Gas:
    """The gas of a turn with one proposal."""
    paid = _PROPOSE + _voting_gas(rule, members - 1)
    return Gas(_OPEN_TURN + paid, paid // members, _OPEN_TURN)


def sum_gas(rule: Rule, members: int, circuit: UpdateCircuit, posted_bytes: int) -> Gas:
    """The gas of a hidden sum without complaints, on which all may vote."""
    commit = estimate_gas(circuit) + _RECORD_UPDATE + _GAS_PER_POSTED_BYTE * posted_bytes
    paid = members * (commit + _CHECK + _ADD) + _voting_gas(rule, members)
    organizer = _OPEN_SUM + members * _OPEN_SUM_PER_SEAT
    return Gas(organizer + paid, paid // members, organizer)


def _voting_gas(rule: Rule, candidates: int) -> int:
    validators = min(candidates, rule.committee)
    tickets = candidates if validators < candidates else 0
    return tickets * _TICKET + validators * (_SEAL_VOTE + _REVEAL_VOTE)
