import json
import subprocess
import sys

import numpy as np
import pytest
import safetensors
import torch
from click.testing import CliRunner
from onnxruntime import InferenceSession

from covey.client.base.keys import throwaway_key
from covey.client.chain.connection import Chain
from covey.client.chain.transactions import Sender
from covey.client.cli.main import main
from covey.client.data.samples import breast_cancer
from covey.client.data.schema import fit_schema
from covey.client.data.writers import write_csv
from covey.client.devnet.chain import LocalChain
from covey.client.exports.card import ModelCard
from covey.client.exports.writing import export_model
from covey.client.training.networks import build_network
from covey.client.training.weights import load_weights
from covey.prover.kzg.srs_file import save_srs
from tests.client.importers import zoo
from tests.client.importers.onnx_files import export, reference

PROVE = "prove model.onnx x.npz --srs srs -o proof"
VERIFY = "verify proof x.npz --srs srs"


@pytest.fixture(autouse=True)
def x(tmp_path, monkeypatch, srs):
    monkeypatch.chdir(tmp_path)
    module, x = zoo.build(zoo.tutorial)
    export(module, x, "model.onnx", dynamo=False)
    np.savez("x.npz", x=x[:6])
    np.savez("later.npz", x=x[6:9] * 20)
    save_srs(srs, "srs")
    return x[:6]


def covey(line, status=0):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def as_json(line, status=0):
    return json.loads(covey(f"{line} --json", status).stdout)


def test_proves_and_verifies_in_python_and_on_chain(x):
    proved = as_json(PROVE)
    changed = proved["predictions"] != reference("model.onnx", x).argmax(axis=1)
    assert proved["changed_predictions"] == changed.sum() <= 1
    assert proved["proof_bytes"] > 0 < proved["prove_seconds"]
    verified = as_json(f"{VERIFY} --commitment {proved['commitment']} --on-chain")
    assert verified["valid"]
    assert [verified[key] for key in ("predictions", "commitment")] == [
        proved["predictions"],
        proved["commitment"],
    ]
    assert verified["gas"] > 200_000


def test_verifies_on_a_given_chain_only_with_the_real_verifier(tmp_path, monkeypatch):
    covey(PROVE)
    monkeypatch.setenv("COVEY_PASSPHRASE", "a passphrase for a test")
    account = throwaway_key(tmp_path / "key", "a passphrase for a test")
    with LocalChain(fund=[account.address]) as local:
        verifier = Sender(Chain(local.url), account).deploy("verifier", "Verifier").address
        line = f"{VERIFY} --on-chain --url {local.url} --key key --verifier"
        assert as_json(f"{line} {verifier}")["gas"] > 200_000
        assert as_json(f"{line} {account.address}", 1)["valid"] is False
        monkeypatch.setenv("COVEY_URL", local.url)
        assert as_json(f"{VERIFY} --key key --verifier {verifier}")["gas"] > 200_000


def test_says_that_a_proof_of_no_named_model_shows_little():
    commitment = as_json(PROVE)["commitment"]
    assert "some model" in covey(VERIFY).stderr
    assert "some model" not in covey(f"{VERIFY} --commitment {commitment}").stderr


def test_an_invalid_proof_exits_with_one_and_says_why():
    covey(PROVE)
    assert as_json("verify proof later.npz --srs srs", 1)["valid"] is False
    assert "another model" in as_json(f"{VERIFY} --commitment 0x12", 1)["error"]
    assert "not a Covey proof" in covey("verify srs x.npz --srs srs", 1).stderr


def test_one_commitment_serves_later_batches_and_saturation_is_reported(x):
    commitment = as_json("commit model.onnx x.npz --srs srs -o opening")["commitment"]
    assert "Warning" not in covey(f"{PROVE} --opening opening").stderr
    later = covey("prove model.onnx later.npz --srs srs -o proof --opening opening")
    assert "of 3 inputs, 3 lie outside" in later.stderr
    verified = covey(f"verify proof later.npz --srs srs --commitment {commitment}")
    assert "3 of 3 inputs lie outside" in verified.stderr

    export(zoo.build(zoo.tutorial, seed=1)[0], x, "model.onnx", dynamo=False)
    assert "opens another model" in covey(f"{PROVE} --opening opening", 1).stderr


def test_a_proof_replaces_only_a_proof():
    assert as_json(PROVE)["commitment"] != as_json(PROVE)["commitment"]
    assert "is not a proof" in covey(f"{PROVE} -o model.onnx", 1).stderr


def test_inspect_names_the_largest_batch():
    found = as_json("inspect model.onnx")
    assert [layer["parameters"] for layer in found["layers"]] == [112, 0, 85, 427]
    largest = found["largest_batch"]
    assert "in 1 proof" in covey(f"inspect model.onnx --batch-size {largest}").stdout
    assert as_json(f"inspect model.onnx --batch-size {largest + 1}")["proofs"] > 1


@pytest.mark.parametrize("line", [PROVE, VERIFY])
def test_imports_nothing_heavy(line):
    covey(PROVE)
    script = (
        "import sys; from covey.client.cli.main import main; main(standalone_mode=False); "
        "sys.exit(' '.join({'torch', 'web3', 'pandas', 'onnx'} & set(sys.modules)) or 0)"
    )
    subprocess.run([sys.executable, "-c", script, *line.split()], check=True, capture_output=True)


def test_an_exported_model_carries_its_card_and_proves_raw_tables(tmp_path):
    table = breast_cancer().take(np.arange(20, 60))
    schema = fit_schema(table)
    module, other = (build_network("mlp", schema.shape, 2, seed) for seed in (0, 1))
    (tmp_path / "model.onnx").unlink()
    weights, model, _ = export_model(module, ModelCard(schema, 0.75, {"round": 4}), tmp_path)

    with safetensors.safe_open(weights, "pt") as file:
        assert file.metadata()["covey.verified_score"] == "0.75"
        assert json.loads(file.metadata()["covey.classes"]) == list(schema.classes)
    load_weights(other, weights.read_bytes())
    assert torch.equal(other[1].weight, module[1].weight)
    expected = zoo.outputs_of(module, schema.inputs(table))
    cells = dict(zip(table.features, table.values.T.copy(), strict=True))
    assert np.allclose(InferenceSession(model).run(["output"], cells)[0], expected, atol=1e-5)
    assert b".py" not in model.read_bytes()

    write_csv(tmp_path / "table.csv", table, "diagnosis")
    proved = as_json("prove model.onnx table.csv --srs srs -o proof")
    assert (proved["predictions"] != expected.argmax(axis=1)).sum() == proved["changed_predictions"]
    assert (
        repr(schema.classes[proved["predictions"][0]])
        in covey("verify proof table.csv --srs srs").stdout
    )
