"""Files of format version 1 keep opening. If this fails, fix the code, never the files."""

import hashlib
import json
from dataclasses import dataclass, replace

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import safetensors.torch

from covey.client import api
from covey.client.project.folder import Project
from covey.client.simulation.sweep import SweepRun, final_means
from covey.client.standalone.on_chain import verify_on_local_chain
from covey.client.training.weights import dump_tensors, load_tensors
from covey.client.version_1.circuits import version_1_circuit
from covey.prover import formats
from covey.prover.circuit.encoding import encode_circuit
from covey.prover.kzg.srs_file import load_ceremony, save_ceremony
from covey.prover.layers.base import InvalidNetwork
from covey.prover.layers.linear import Linear
from covey.prover.network import text
from covey.prover.network.architecture import Architecture
from covey.prover.network.outputs import SignatureRule
from tests.stored.files import FORMATS, VERSION_1, VERSION_1_OUTPUTS, VERSION_1_PROOFS
from tests.stored.test_stored_federations import (
    PROTOCOLS,
    facts_of,
    final_model,
    open_finished,
    stored,
)

PINNED = list(map(json.loads, (VERSION_1_PROOFS / "circuits.jsonl").read_text().splitlines()))
# The folder, a proof, its data and its classes.
PROOFS = [
    (VERSION_1, "data.proof", "data.npz", np.load(VERSION_1 / "data.npz")["y"].tolist()),
    (VERSION_1_PROOFS, "table.proof", "table.csv", [1, 1, 0, 1]),
    (VERSION_1_PROOFS, "scaled.proof", "scaled.npz", [0, 1]),
]


@pytest.fixture(scope="module")
def stored_srs():
    return load_ceremony(VERSION_1 / "setup.srs", check_again=True).srs


def assert_all_open(tmp_path):
    """Each stored file opens, and so does what today's code writes from it."""
    save_ceremony(load_ceremony(VERSION_1 / "setup.srs"), tmp_path / "setup.srs")
    srs = api.load_srs(tmp_path / "setup.srs")
    for folder, name, data, classes in PROOFS:
        commitment = (folder / "commitment.txt").read_text()
        old = api.verify(api.Proof.load(folder / name), folder / data, srs, commitment)
        assert old.predictions == classes
        assert "version 1" in old.unbound

        api.Opening.load(folder / "model.opening", srs).save(tmp_path / f"{name}.opening")
        opening = api.Opening.load(tmp_path / f"{name}.opening", srs)
        assert opening.is_of(api.Model.from_onnx(folder / "model.onnx"))
        batch = opening.public.input_format.read(folder / data, scaled=data == "scaled.npz")
        proof = api.Proof.decode(api.prove(opening, batch, srs).encode())
        new = api.verify(proof, batch, srs, commitment)
        assert (new.predictions, new.unbound) == (classes, None)
    weights = list(VERSION_1.rglob("*.safetensors"))
    assert weights
    for path in weights:
        tensors = load_tensors(dump_tensors(load_tensors(path.read_bytes())))
        for key, expected in safetensors.torch.load_file(path).items():
            assert tensors[key].equal(expected)


def test_stored_files_open_and_prove_again_under_their_commitments(tmp_path):
    assert_all_open(tmp_path)


@pytest.mark.parametrize("raised", FORMATS, ids=lambda found: found.name)
def test_stored_files_open_once_a_format_has_a_new_version(raised, monkeypatch, tmp_path):
    monkeypatch.setattr(raised, "version", raised.version + 1)
    assert_all_open(tmp_path)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_stored_federations_open_once_a_format_has_a_new_version(protocol, monkeypatch, tmp_path):
    """The chain folder is read once, as its chain starts, so its version is raised throughout."""
    monkeypatch.setattr(formats.CHAIN_FOLDER, "version", formats.CHAIN_FOLDER.version + 1)
    with stored(protocol, tmp_path) as started:
        for raised in FORMATS:
            with monkeypatch.context() as patch:
                patch.setattr(raised, "version", raised.version + 1)
                url = {"chain.url": started.config.chain.url}
                project = Project.load(started.folder).overridden(url)
                assert final_model(project).round == facts_of(project)["export"]["round"], raised


@pytest.fixture
def leaky_linear(monkeypatch):
    """`Linear` as a later release might have it, with one more field."""

    @dataclass(frozen=True, kw_only=True)
    class LeakyLinear(Linear):
        leak: float = 0.0

    kinds = text.layer_kinds() | {"linear": LeakyLinear}
    monkeypatch.setattr("covey.client.importers.graph.Linear", LeakyLinear)
    monkeypatch.setattr(text, "layer_kinds", lambda: kinds)
    monkeypatch.setattr(formats.ARCHITECTURE, "version", 2)
    text._parser.cache_clear()
    yield LeakyLinear
    text._parser.cache_clear()


def test_stored_files_open_once_a_layer_has_a_new_field(leaky_linear, tmp_path):
    assert isinstance(
        api.Proof.load(VERSION_1 / "data.proof").model.architecture.layers[0], leaky_linear
    )
    assert_all_open(tmp_path)
    open_finished(tmp_path)
    for pinned in PINNED:
        assert Architecture.from_json(pinned["architecture"]).to_json() == pinned["architecture"]


def test_only_a_text_that_uses_a_new_field_has_the_new_version(leaky_linear, monkeypatch):
    old = Architecture.from_json(PINNED[0]["architecture"])
    new = replace(old, layers=(replace(old.layers[0], leak=0.5), *old.layers[1:]))
    written = new.to_json()
    assert json.loads(written)["version"] == 2
    assert Architecture.from_json(written) == new
    monkeypatch.setattr(formats.ARCHITECTURE, "version", 1)
    with pytest.raises(InvalidNetwork, match="architecture has format version 2"):
        Architecture.from_json(written)


def test_version_1_circuits_are_those_of_the_release():
    """A gadget that changes must leave its old form behind `version_1_circuit`."""
    kinds = set()
    for pinned in PINNED:
        architecture = Architecture.from_json(pinned["architecture"])
        kinds |= {layer.kind for layer in architecture.layers}
        for batch_size, power, probes, min_inputs, digest in pinned["circuits"]:
            rule = SignatureRule(probes, min_inputs)
            circuit = version_1_circuit(architecture, batch_size, power, rule)
            assert hashlib.sha256(encode_circuit(circuit, b"")).hexdigest() == digest
    assert kinds == text.SCHEMAS[1].keys() - {"input", "window"}


def test_a_version_1_proof_takes_arrays_as_they_are(stored_srs):
    proof, x = api.Proof.load(VERSION_1_PROOFS / "scaled.proof"), [[1, 0.5], [-1, np.float32(-0.2)]]
    assert api.verify(proof, x, stored_srs).predictions == [0, 1]
    with pytest.raises(api.InvalidProof):
        api.verify(proof, x[::-1], stored_srs)


def test_a_version_1_proof_is_verified_on_chain_and_refused_with_a_value_changed(stored_srs):
    proof, data = api.Proof.load(VERSION_1 / "data.proof"), VERSION_1 / "data.npz"
    assert verify_on_local_chain(api.verify(proof, data, stored_srs)).transactions == 1
    for word in range(4, 10):  # the opening's six scalars, before its two quotients
        messages = bytearray(proof.messages)
        messages[-32 * word - 1] ^= 1
        with pytest.raises(api.InvalidProof):
            api.verify(replace(proof, messages=bytes(messages)), data, stored_srs)


def test_an_export_of_the_release_answers_and_is_proved_on_raw_rows(stored_srs, tmp_path):
    path, table = VERSION_1_OUTPUTS / "export.onnx", tmp_path / "table.csv"
    session = onnxruntime.InferenceSession(path)
    schema = json.loads(session.get_modelmeta().custom_metadata_map["covey.schema"])
    values = np.float32([[0, 0.5, -1, 0], [2, 3, 2, 1.5], [-1, 0, 0, 0.5], [3, 2, 2.5, 2]])
    pd.DataFrame(values, columns=schema["features"]).iloc[:, ::-1].to_csv(table, index=False)
    (outputs,) = session.run(None, {"x": np.float32((values - schema["offset"]) / schema["scale"])})
    answers = api.predict(path, table)
    assert answers.outputs == pytest.approx(outputs, abs=1e-5)
    assert answers.predictions.tolist() == ["healthy", "ill"] * 2
    proof = api.prove(
        api.commit(api.Model.from_onnx(path), table, stored_srs, 4), table, stored_srs
    )
    assert api.verify(proof, table, stored_srs).predictions == [0, 1, 0, 1]


def test_a_sweeps_run_of_the_release_opens():
    summary = SweepRun({}, None, VERSION_1_OUTPUTS / "sweep-run.json").stored()
    assert final_means(summary)["covey"] == pytest.approx(0.8728, abs=1e-4)


def test_a_proof_cannot_change_its_version(stored_srs):
    opening = api.Opening.load(VERSION_1 / "model.opening", stored_srs)
    new = api.prove(opening, VERSION_1 / "data.npz", stored_srs)
    for proof in (
        replace(new, version=1),
        replace(api.Proof.load(VERSION_1 / "data.proof"), version=2),
    ):
        with pytest.raises(api.InvalidProof):
            api.verify(proof, VERSION_1 / "data.npz", stored_srs)
