from dataclasses import replace

import numpy as np
import pytest
from eth_account import Account

from covey.client import api
from covey.client.chain.connection import Chain
from covey.client.chain.errors import Reverted
from covey.client.chain.transactions import Sender
from covey.client.devnet.chain import LocalChain
from covey.client.standalone import on_chain
from covey.client.standalone.framing import InvalidFile
from covey.prover.circuit import fitting
from covey.prover.circuit.fitting import load_of, prediction_circuits
from covey.prover.kzg.ptau import read_ptau
from covey.prover.kzg.srs import Srs
from covey.prover.layers.average_pool import AveragePool
from covey.prover.layers.linear import Linear
from covey.prover.layers.window import Window
from covey.prover.network.architecture import Architecture
from tests.client.importers import zoo


@pytest.fixture(scope="module")
def proved(srs):
    module, x = zoo.build(zoo.late_batch_norm)
    opening = api.commit(api.Model.from_module(module, x.shape[1:]), x, srs, batch_size=8)
    return opening, x[:8], api.prove(opening, x[:8], srs)


@pytest.mark.parametrize("make", zoo.ZOO)
def test_every_imported_module_proves_and_verifies(make, srs):
    module, x = zoo.build(make)
    model = api.Model.from_module(module, x.shape[1:])
    opening = api.commit(model, x, srs, batch_size=3)
    proof = api.Proof.decode(api.prove(opening, x[:3], srs).encode())
    verified = api.verify(proof, x[:3], srs, opening.commitment)
    changed = verified.predictions != model.floats.predict(x[:3])
    assert api.fidelity(opening, x[:3], proof).changed_predictions == changed.sum() <= 1


@pytest.mark.parametrize("value", [0, 1e30, -1e30])
def test_any_later_batch_is_proved_and_its_clipping_reported(proved, srs, value):
    opening, x, _ = proved
    later = np.full((5, *x.shape[1:]), value)
    proof, clipped = api.prove(opening, later, srs), 5 if value else 0
    assert api.verify(proof, later, srs, opening.commitment).clipped_inputs == clipped
    assert api.fidelity(opening, later, proof).clipped_inputs == clipped


def test_rejects_data_that_differs_by_less_than_a_level(proved, srs):
    _, x, proof = proved
    other = x.copy()
    other[-1, -1] = np.nextafter(other[-1, -1], np.float32(9))
    with pytest.raises(api.InvalidProof, match="other data"):
        api.verify(proof, other, srs)
    with pytest.raises(api.InvalidProof, match="of 8 inputs, not 7"):
        api.verify(proof, x[:7], srs)


def test_rejects_another_set_up_and_another_commitment(proved, srs):
    _, x, proof = proved
    with pytest.raises(api.CoveyError, match="another set-up"):
        api.verify(proof, x, Srs.from_tau(12345, 512))
    with pytest.raises(api.InvalidProof, match="another model"):
        api.verify(proof, x, srs, "0x" + "00" * 32)


def test_no_byte_of_a_proof_file_can_change(proved, srs):
    _, x, proof = proved
    data, rng = proof.encode(), np.random.default_rng(0)
    outputs = len(data) - len(proof.messages) - 9
    for at in [*range(32), outputs, outputs - 16, *rng.integers(len(data), size=60)]:
        changed = bytearray(data)
        changed[at] ^= 1 << rng.integers(8)
        with pytest.raises(api.CoveyError):
            api.verify(api.Proof.decode(bytes(changed)), x, srs)
    for cut in (data[:-1], data + b"\0", data[:20], b""):
        with pytest.raises(InvalidFile):
            api.Proof.decode(cut)


def test_a_large_batch_of_a_large_model_is_one_file_and_one_result(
    proved, srs, monkeypatch, tmp_path
):
    _, x, whole = proved
    cells = load_of(next(prediction_circuits(whole.model.architecture, 4, 8, 0))).cells
    monkeypatch.setattr(fitting, "USUAL_ROOM", fitting.USUAL_ROOM._replace(cells=cells))
    monkeypatch.setattr(fitting, "MOST_WEIGHTS_IN_A_PROOF", 0)
    module, sample = zoo.build(zoo.late_batch_norm)
    api.commit(api.Model.from_module(module, x.shape[1:]), sample, srs, 8).save(
        tmp_path / "opening"
    )
    opening, x = api.Opening.load(tmp_path / "opening", srs), np.concatenate([x] * 5)[:-1]
    proof = api.Proof.decode(api.prove(opening, x, srs).encode())
    verified = api.verify(proof, x, srs, opening.commitment)
    assert verified.predictions == (whole.predictions * 5)[:-1]
    assert len(verified.proofs) == 1 + -(-len(x) // proof.slice_size) > 3
    assert on_chain.verify_on_local_chain(verified).transactions == len(verified.proofs)

    ranged, first, second, *rest = (messages for _, messages in verified.proofs)
    assert ranged == opening.range_proof
    last_changed = proof.outputs[:-1] + bytes([proof.outputs[-1] ^ 1])
    for forged in (
        replace(proof, messages=b"".join([first, second, *rest])),
        replace(proof, messages=b"".join([ranged, first, second, *rest[:-1]])),
        replace(proof, outputs=last_changed),
    ):
        with pytest.raises(api.InvalidProof):
            api.verify(forged, x, srs)


def test_a_circuit_too_long_for_its_transaction_is_stored_once(proved, srs, monkeypatch):
    _, x, proof = proved
    verified, account = api.verify(proof, x, srs), Account.create()
    ((statement, messages),) = verified.proofs
    monkeypatch.setattr(on_chain, "USUAL_TRANSACTION_BYTES", len(messages))
    monkeypatch.setattr(on_chain, "_PART_BYTES", len(statement.circuit) // 2 + 1)
    with LocalChain("anvil", [account.address]) as local:
        chain = Chain(local.url)
        first = on_chain.verify_on_chain(verified, Sender(chain, account))
        again = on_chain.verify_on_chain(
            verified, Sender(chain, account), None, first.circuit_store
        )
        assert (first.transactions, again.transactions) == (3, 1)
        forged = replace(verified, proofs=[(replace(statement, context=bytes(32)), messages)])
        with pytest.raises(Reverted, match="InvalidProof"):
            on_chain.verify_on_chain(forged, Sender(chain, account), None, first.circuit_store)
        store = chain.contract("CircuitStore", first.circuit_store)
        with pytest.raises(Reverted, match="PartMissing"):
            chain.call(store.functions.verify(store.address, bytes(32), [bytes(32)], *[b""] * 4))


def test_the_commitment_binds_every_public_part(proved):
    public = proved[0].public
    architecture, weights = public.architecture, public.weights
    encoding = replace(architecture.input, zero_point=architecture.input.zero_point ^ 1)
    variants = [
        public,
        replace(public, architecture=replace(architecture, input=encoding)),
        replace(public, input_format=replace(public.input_format, shape=(3, 3))),
        replace(public, setup=bytes(32)),
        replace(public, column_power=public.column_power + 1),
        replace(public, weights=replace(weights, multipliers=weights.multipliers | {1: (1,)})),
        replace(public, weights=replace(weights, columns=((1, 2), *weights.columns[1:]))),
    ]
    assert len({variant.commitment for variant in variants}) == len(variants)


def test_refuses_a_circuit_of_absurd_size(proved, srs):
    _, x, proof = proved
    wide = AveragePool(sources=(0,), window=Window((16000, 1), padding=(16000, 0, 16000, 0)))
    layers = (
        wide,
        AveragePool(sources=(1,), window=Window((16002, 1))),
        Linear(sources=(2,), neurons=2),
    )
    huge = replace(proof.model, architecture=Architecture(proof.model.architecture.input, layers))
    with pytest.raises(api.CoveyError, match="and a transaction has"):
        api.verify(replace(proof, model=huge), x, srs)


def test_refuses_files_of_another_version_kind_or_size(proved, srs, tmp_path):
    data, path = proved[2].encode(), tmp_path / "file"
    with pytest.raises(InvalidFile, match="format version 9"):
        api.Proof.decode(data[:11] + b"\x09" + data[12:])
    with pytest.raises(InvalidFile, match="not a Covey opening"):
        api.Opening.decode(data, srs)
    with path.open("wb") as file:
        file.truncate(1 << 31)
    with pytest.raises(InvalidFile, match="at most"):
        api.Proof.load(path)


def test_an_opening_is_private_kept_and_checked(proved, srs, tmp_path):
    opening, path = proved[0], tmp_path / "opening"
    opening.save(path)
    assert path.stat().st_mode & 0o077 == 0
    assert api.Opening.load(path, srs).commitment == opening.commitment
    with pytest.raises(InvalidFile, match="exists already"):
        opening.save(path)
    with pytest.raises(InvalidFile, match="checksum"):
        api.Opening.decode(path.read_bytes().replace(b'"relu":true', b'"relu":null'), srs)
    blinders = tuple(blinder ^ 1 for blinder in opening.secrets.blinders)
    replace(opening, secrets=replace(opening.secrets, blinders=blinders)).save(tmp_path / "other")
    with pytest.raises(api.CoveyError, match="does not open"):
        api.Opening.load(tmp_path / "other", srs)


def test_refuses_inputs_that_are_not_the_models(proved, srs):
    opening, x, _ = proved
    for batch, cause in [
        (x[:0], "empty"),
        (x[:, :5], "shape"),
        (np.where(x > 9, x, np.nan), "input 1 .* NaN"),
    ]:
        with pytest.raises(api.CoveyError, match=cause):
            api.prove(opening, batch, srs)


def test_the_hermez_set_up_proves_a_small_model(shared_data):
    srs = read_ptau(shared_data / "ptau" / "powersOfTau28_hez_final_08.ptau")
    module, x = zoo.build(zoo.late_batch_norm)
    opening = api.commit(api.Model.from_module(module, x.shape[1:]), x, srs, batch_size=16)
    proof = api.prove(opening, x[:16], srs)
    assert (
        api.verify(proof, x[:16], srs).predictions
        == zoo.outputs_of(module, x[:16]).argmax(1).tolist()
    )
