"""The gas of a round, fitted to the receipts of each call. Tests hold both sums to receipts."""

from dataclasses import dataclass

from covey.client.chain.manifest import chunks
from covey.coalition.voting.rule import Rule
from covey.prover.circuit.circuit import Circuit
from covey.prover.circuit.cost import estimate_gas

_TRANSACTION = 21_000
_OPEN, _REVEAL_BATCH, _REVEAL_LABELS, _SCORING, _GAME = 56_000, 52_000, 39_000, 31_000, 30_000
_COMMIT, _RECORD_PROOF, _REPORT_MERGED = 64_000, 20_000, 42_000
_OPEN_TURN, _PROPOSE, _TICKET, _SEAL_VOTE, _REVEAL_VOTE = 76_000, 91_000, 236_000, 76_000, 91_000


@dataclass(frozen=True)
class Gas:
    """`party` is what one party pays, on average, and `total` what all members pay together."""

    total: int
    party: int
    organizer: int


def exchange_gas(circuit: Circuit, batch: bytes, parties: int) -> Gas:
    """For a round in which nobody misses a deadline, so that the organizer settles it."""
    party = _COMMIT + estimate_gas(circuit) + _RECORD_PROOF + _REPORT_MERGED
    publishing = sum(_publishing_gas(chunk) for _, chunk in chunks(batch, 0))
    # The factors are what the contract spends on each label, class and answer.
    labels = _REVEAL_LABELS + _SCORING + 423 * circuit.batch_size
    score_and_turns = 45_000 + 540 * circuit.architecture.classes + 132 * circuit.batch_size
    organizer = _OPEN + publishing + _REVEAL_BATCH + labels + _GAME + parties * score_and_turns
    return Gas(organizer + parties * party, party, organizer)


def relay_gas(rule: Rule, members: int) -> Gas:
    """For a turn with one proposal."""
    validators = rule.validators_among(members)
    tickets = members - 1 if validators < members - 1 else 0
    paid = _PROPOSE + tickets * _TICKET + validators * (_SEAL_VOTE + _REVEAL_VOTE)
    return Gas(_OPEN_TURN + paid, paid // members, _OPEN_TURN)


def _publishing_gas(chunk: bytes) -> int:
    """Calldata and a log of it, or the floor that EIP-7623 sets on calldata if that is higher."""
    tokens = 4 * len(chunk) - 3 * chunk.count(0)
    return _TRANSACTION + max(10 * tokens, 4 * tokens + 8 * len(chunk) + 33_000)
