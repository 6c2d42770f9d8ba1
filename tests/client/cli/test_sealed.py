import stat
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from covey.client.data.samples import SAMPLES
from covey.client.data.schema import fit_schema
from covey.client.data.writers import write_csv
from covey.client.exports.card import ModelCard
from covey.client.exports.writing import export_model
from covey.client.training.train import seeded
from covey.prover.kzg.srs_file import save_srs
from tests.client.cli.test_standalone import as_json, covey
from tests.client.standalone.sealed_cases import expected, labels_for, perceptron, table

SEAL = "seal data.csv --model model.onnx --srs srs -o seal"
EVALUATE = "evaluate model.onnx data.csv --seal seal --srs srs -o proof"


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch, srs):
    monkeypatch.chdir(tmp_path)
    save_srs(srs, "srs")


def write_table(x, **columns):
    rows = zip(*x.T.tolist(), *columns.values(), strict=True)
    lines = [["age", "dose", "pulse", "count", "ratio", *columns], *rows]
    Path("data.csv").write_text("".join(",".join(map(str, line)) + "\n" for line in lines))


def diagnoses():
    x = table()
    outputs = perceptron("model.onnx", 2)(x)
    y = labels_for("two", outputs)
    write_table(x, outcome=np.array(["well", "ill"])[y], patient_id=range(1000, 1060))
    return expected("two", outputs, y)


def test_from_seal_to_chain_and_audit():
    floats = diagnoses()
    sealed = as_json(f"{SEAL} --label outcome --ignore patient_id --classes well,ill")
    assert stat.S_IMODE(Path("seal").stat().st_mode) == 0o600
    np.savez("sample.npz", x=table(200, seed=1))
    model = as_json("commit model.onnx sample.npz --srs srs -o opening")["commitment"]
    data = sealed["data_commitment"]

    for number, (opening, named) in enumerate(
        [("", ""), ("--opening opening", f"--commitment {model}")], start=1
    ):
        done = as_json(f"{EVALUATE} {opening}")
        assert done["float_metrics"] == pytest.approx(floats, abs=1e-4)
        assert done["evaluations"] == number
        found = as_json(f"verify proof --srs srs --data-commitment {data} {named} --on-chain")
        assert found["valid"]
        assert found["gas"] > 200_000
        assert found["metrics"] == done["metrics"] == pytest.approx(floats, abs=0.03)
        assert (found["examples"], found["data_commitment"]) == (60, data)
        assert found["commitment"] == done["commitment"]
    assert as_json("inspect proof")["data_commitment"] == data
    told = covey("verify proof --srs srs")
    assert "does not show that the data is real" in told.stdout
    assert "in this order: 'age', 'dose', 'pulse', 'count', 'ratio'." in told.stdout
    assert "without --data-commitment" in told.stderr
    refusal = as_json(f"verify proof --srs srs --data-commitment {model}", 1)
    assert (refusal["valid"], refusal["metrics"]) == (False, None)
    assert "takes no DATA" in covey("verify proof data.csv --srs srs", 1).stderr

    audit = f"verify seal data.csv --srs srs --data-commitment {data}"
    assert as_json(audit)["evaluations"] == 2
    Path("data.csv").write_text(Path("data.csv").read_text().replace("ill", "well", 1))
    assert "its labels differ" in as_json(audit, 1)["error"]


def test_says_how_it_orders_class_names_and_asks_where_one_is_absent(caplog):
    diagnoses()
    assert "--label" in covey(SEAL, 1).stderr
    line = f"{SEAL} --label outcome --ignore patient_id"
    assert as_json(line)["outputs"] == ["ill", "well"]
    assert "'ill', 'well', in that order" in caplog.text
    perceptron("model.onnx", 3)
    assert "--classes" in covey(line.replace("-o seal", "-o other"), 1).stderr


def test_a_seal_is_never_overwritten_and_remembers_its_columns():
    x = table()
    outputs = perceptron("model.onnx", 1)(x)
    y = labels_for("survival", outputs)
    write_table(x, died=y[:, 1].astype(int), days=y[:, 0])
    line = f"{SEAL} --label died --time days"
    covey(line)
    before = Path("seal").read_bytes()
    assert "replaces no file" in covey(line, 1).stderr
    assert "not a proof" in covey(EVALUATE.replace("-o proof", "-o seal"), 1).stderr
    assert "task is survival" in covey(f"{EVALUATE} --task number", 1).stderr
    assert Path("seal").read_bytes() == before
    covey("commit model.onnx data.csv --label died --time days --srs srs -o opening")
    assert "c_index: 0." in covey(f"{EVALUATE} --opening opening").stdout
    Path("seal").write_bytes(before[:100] + bytes([before[100] ^ 1]) + before[101:])
    assert "checksum" in covey(EVALUATE, 1).stderr


def test_a_proof_of_predictions_has_no_sealed_data_to_name():
    perceptron("model.onnx", 2)
    np.savez("x.npz", x=table(4))
    covey("prove model.onnx x.npz --srs srs -o proof")
    assert "needs DATA" in covey("verify proof --srs srs", 1).stderr
    assert not as_json("verify proof x.npz --srs srs --data-commitment 0x12", 1)["valid"]


@pytest.mark.parametrize("task", ["labels", "number", "survival"])
def test_an_export_of_each_task_brings_its_own_columns(task):
    raw = SAMPLES[task]()
    schema = fit_schema(raw)
    with seeded(0):
        module = nn.Linear(schema.shape[0], schema.task.size)
    export_model(module, ModelCard(schema, None, {}), Path())
    write_csv(Path("data.csv"), raw.take(slice(40)), "y")
    write_csv(Path("sample.csv"), raw.take(slice(40, 200)), "y")
    assert "no classes to prove" in covey("prove model.onnx data.csv --srs srs -o out", 1).stderr
    covey("commit model.onnx sample.csv --srs srs -o opening")
    assert as_json(SEAL)["outputs"] == list(schema.output_names)
    test = schema.apply(raw.take(slice(40)))
    floats = expected(task, module(torch.from_numpy(test.x)).detach().numpy(), test.y)
    done = as_json(f"{EVALUATE} --opening opening")
    assert done["float_metrics"] == pytest.approx(floats, abs=1e-4)
    assert as_json("verify proof --srs srs")["metrics"] == pytest.approx(floats, abs=0.03)


def test_a_table_with_categories_and_gaps_is_sealed_and_proved_as_it_comes():
    raw = SAMPLES["clinic"]()
    schema, test = fit_schema(raw), raw.take(slice(40))
    with seeded(0):
        module = nn.Linear(schema.shape[0], 2)
    export_model(module, ModelCard(schema, None, {}), Path())
    write_csv(Path("data.csv"), test, "y")
    Path("other.csv").write_text(Path("data.csv").read_text().replace("surgery", "burns", 1))
    Path("third.csv").write_text(Path("data.csv").read_text().replace("surgery", "eyes", 1))
    outputs = module(torch.from_numpy(schema.inputs(test))).detach().numpy()
    covey(SEAL)
    floats = expected("two", outputs, schema.labels_of(test))
    assert as_json(EVALUATE)["float_metrics"] == pytest.approx(floats, abs=1e-4)
    covey("verify seal data.csv --srs srs")
    covey("verify seal other.csv --srs srs", 1)
    proved = as_json("prove model.onnx other.csv --srs srs -o classes")["predictions"]
    assert np.mean(proved == outputs.argmax(axis=1)) > 0.9
    covey("verify classes other.csv --srs srs")
    covey("verify classes third.csv --srs srs", 1)  # which gives the same inputs
    export_model(module, ModelCard(fit_schema(raw.take(slice(500))), None, {}), Path("later"))
    later = EVALUATE.replace("model.onnx", "later/model.onnx")
    assert "again, with this model" in covey(later, 1).stderr
