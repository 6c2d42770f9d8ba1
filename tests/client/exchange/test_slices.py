"""A round whose batch takes several proofs: the party's side, the contract's, and the audit."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from covey.client.base.state import StateFolder
from covey.client.chain.errors import Reverted
from covey.client.devnet.chain import LocalChain
from covey.client.exchange.audit import Replay
from covey.client.exchange.plan import Plan
from covey.client.exchange.slices import send_slices
from covey.coalition.score import MILLION
from covey.prover.network.inference import logits_of, signature_of
from covey.prover.proof.slices import SeriesProver
from tests.client.exchange.audited import Federation

GAS = 3_000_000


@pytest.fixture(scope="module")
def sliced(srs):
    """In the first round's Prove phase, with 32 probes and 32 examples in four slices."""
    with LocalChain("anvil") as local:
        federation = Federation(local, srs, slice_size=16)
        federation.openings, federation.data = federation.run_to_proofs()
        yield federation


def test_a_party_goes_on_after_a_crash_and_the_audit_checks_every_slice(
    sliced, tmp_path, monkeypatch
):
    contract, party, data = sliced.contract, sliced.parties[0], sliced.data
    plan, opening, proved, true = (
        Plan.read(contract),
        sliced.openings[party],
        [],
        SeriesProver.prove_slice,
    )

    def crash_once(prover, number):
        proved.append(number)
        if proved == [0, 1, 2]:
            raise KeyboardInterrupt
        return true(prover, number)

    monkeypatch.setattr(SeriesProver, "prove_slice", crash_once)
    with StateFolder(tmp_path) as state:
        member = SimpleNamespace(address=party.address, sender=party, state=state)
        arguments = member, contract, plan, sliced.srs, 1, opening, data
        with pytest.raises(KeyboardInterrupt):
            send_slices(*arguments)
        stated, proof = send_slices(*arguments)
    assert proved == [0, 1, 2, 2, 3]
    contract.prove(party, 1, stated.model, stated.batch, stated.outputs, proof, GAS)
    contract.check_proofs(party, 1)

    record, probes = contract.round(1), data.inputs[:32]
    tallies = plan.card.count(logits_of(opening.model, data.inputs[32:]), data.labels)
    assert record.proof_scores[party.address] == tallies[plan.metric].score(MILLION)
    signature = plan.circuit.signature(record.outputs[party.address])
    assert (signature == signature_of(opening.model, probes, plan.rule)).all()

    def faults(slices):
        return [
            *Replay(contract, plan, None).check_round(
                replace(record, slices={party.address: slices})
            )
        ]

    first, second, *rest = record.slices[party.address]
    assert not faults([first, second, *rest])
    for forged in [first, *rest], [first, replace(second, transaction=first.transaction), *rest]:
        ((who, what),) = faults(forged)
        assert (who, "invalid proof" in what) == (f"party {party.address}", True)


def test_the_contract_takes_only_a_whole_series_in_order(sliced):
    contract, (_, party, other, _), data = sliced.contract, sliced.parties, sliced.data
    start = sliced.srs, sliced.circuit, sliced.openings[party], data
    context = contract.context(1, party.address)
    prover, again = SeriesProver.start(*start, context), SeriesProver.start(*start, context)
    model, outputs = prover.statement.model, prover.statement.outputs
    proofs = [*map(prover.prove_slice, range(4)), prover.prove_last()]

    def slice_call(number, series=prover, **changes):
        earlier, carry = series.carry[: 64 * number], series.carry[64 * number :][:64]
        usual = {"model": model, "batch": data.commitment + earlier, "carry": carry}
        return "proveSlice", *(
            usual | {"proof": proofs[number], "number": number} | changes
        ).values()

    def last_call(carry=prover.carry):
        return "prove", model, data.commitment + carry, outputs, proofs[-1], 0

    def refusal(name, *arguments, by=party):
        with pytest.raises(Reverted) as caught:
            contract.chain.call(contract.contract.functions[name](1, *arguments), sender=by.address)
        return caught.value.name

    def send(_name, *arguments):
        contract.prove_slice(party, 1, *arguments, GAS)

    assert refusal(*last_call()) == refusal(*slice_call(1)) == "SliceMissing"
    assert refusal(*last_call(b"")) == refusal(*slice_call(0, batch=b"")) == "WrongBatch"
    assert refusal(*slice_call(0, carry=b"")) == "WrongSlice"
    assert refusal(*slice_call(0), by=other) == "WrongModel"
    assert refusal(*slice_call(0, proof=proofs[1])) == "InvalidProof"
    assert refusal(*slice_call(0, again)) == "InvalidProof"
    send(*slice_call(0, again, proof=again.prove_slice(0)))
    assert refusal(*slice_call(1)) == "SliceMissing"
    for number in range(4):
        assert refusal(*last_call()) == "SliceMissing"
        send(*slice_call(number))
    assert refusal(*slice_call(4, carry=prover.carry[:64])) == "WrongSlice"
    assert refusal(*last_call(again.carry)) == "SliceMissing"
    contract.prove(party, 1, *last_call()[1:-1], GAS)
    assert contract.check_proofs(other, 1) == []
    assert refusal(*slice_call(0)) == "AlreadyActed"
    assert not [*Replay(contract, sliced.plan, None).check_round(contract.round(1))]
