"""The gas of a round, fitted to the receipts of each call. Tests hold both sums to receipts."""

from dataclasses import dataclass

from covey.coalition.voting.rule import Rule
from covey.prover.circuit.circuit import Circuit
from covey.prover.circuit.cost import estimate_gas
from covey.prover.circuit.fitting import tallies_cost
from covey.prover.circuit.update import UpdateCircuit

_OPEN, _POST_BATCH, _GAME, _GAME_PER_PARTY = 44_000, 60_000, 30_000, 20_000
_COMMIT, _RECORD_PROOF, _REPORT_MERGED = 48_000, 35_000, 42_000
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
    cost = tallies_cost(circuit)
    party = _COMMIT + cost.gas + cost.proofs * _RECORD_PROOF + _REPORT_MERGED
    organizer = _OPEN + _POST_BATCH + _GAME + parties * _GAME_PER_PARTY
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
