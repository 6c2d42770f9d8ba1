"""A party's proofs of a batch that takes several: each slice is proved and sent in turn."""

import logging
from dataclasses import replace
from itertools import takewhile

from covey.client.exchange.contract import ExchangeContract
from covey.client.exchange.plan import Plan
from covey.client.federation.member import Member
from covey.client.peers.store import digest_of
from covey.prover.bn254.curve import POINT_BYTES, SCALAR_BYTES
from covey.prover.bn254.field import random_scalar
from covey.prover.circuit.cost import estimate_gas
from covey.prover.circuit.slices import carry_bytes, compile_slice
from covey.prover.kzg.srs import Srs
from covey.prover.proof.commitments import ModelOpening
from covey.prover.proof.data import DataOpening
from covey.prover.proof.slices import SeriesProver
from covey.prover.proof.statement import Statement

logger = logging.getLogger(__name__)


def send_slices(
    member: Member,
    contract: ExchangeContract,
    plan: Plan,
    srs: Srs,
    number: int,
    opening: ModelOpening,
    data: DataOpening,
) -> tuple[Statement, bytes]:
    """Send the slices that the chain lacks, and return what is left to send: the last proof."""
    circuit, layout = plan.circuit, plan.terms.slices
    context = contract.context(number, member.address)
    subject = opening.commitment.encode() + data.commitment
    blinders = _blinders(member, number, subject, carry_bytes(circuit) // POINT_BYTES)
    prover = SeriesProver.start(srs, circuit, opening, data, context, blinders)
    starts = range(0, len(prover.carry), layout.carry_bytes)
    carries = [prover.carry[start : start + layout.carry_bytes] for start in starts]

    sent = zip(contract.round(number).slices.get(member.address, []), carries, strict=False)
    done = len([*takewhile(lambda pair: pair[0].carry == pair[1], sent)])
    model, gas = prover.statement.model, 2 * estimate_gas(compile_slice(circuit, 0))
    for at in range(done, layout.count):
        batch, proof = data.commitment + b"".join(carries[:at]), prover.prove_slice(at)
        receipt = contract.prove_slice(
            member.sender, number, model, batch, carries[at], proof, at, gas
        )
        spent = f"{receipt['gasUsed']:,}"
        logger.info(
            "Round %d: slice %d of %d verified for %s gas.", number, at + 1, layout.count, spent
        )
    return replace(prover.statement, batch=data.commitment + prover.carry), prover.prove_last()


def _blinders(member: Member, number: int, subject: bytes, count: int) -> list[int]:
    """The carries' blinders, kept so that a restart goes on. No two subjects share them."""

    def draw() -> bytes:
        return b"".join(random_scalar().to_bytes(SCALAR_BYTES) for _ in range(count))

    kept = member.state.once(f"rounds/{number}/carry-{digest_of(subject).hex()}", draw)
    return [
        int.from_bytes(kept[at : at + SCALAR_BYTES]) for at in range(0, len(kept), SCALAR_BYTES)
    ]
