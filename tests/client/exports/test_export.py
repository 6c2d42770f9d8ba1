import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import safetensors
import torch
from click.testing import CliRunner
from PIL import Image
from scipy.special import expit, softmax
from torch import nn

from covey.client import api
from covey.client.cli.main import main
from covey.client.data.dictionary import ColumnSettings
from covey.client.data.examples import Examples, RawData
from covey.client.data.samples import SAMPLES
from covey.client.data.schema import fit_schema
from covey.client.data.sources import read_data
from covey.client.data.writers import write_csv
from covey.client.exports.calibration import calibrate
from covey.client.exports.card import ModelCard
from covey.client.exports.onnx_export import ExportFailed
from covey.client.exports.writing import export_model
from covey.client.federation.commands import SiteResult
from covey.client.training.evaluate import float_outputs
from covey.client.training.networks import build_network
from covey.client.training.settings import TrainingSettings
from covey.client.training.train import train
from covey.prover.tallies.task import TaskKind
from tests.client.federations import table


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    """A site's export. Its table has each kind of column, and two named like ONNX tensors."""
    folder = tmp_path_factory.mktemp("clinic")
    write_csv(path := folder / "rows.csv", SAMPLES["clinic"](), "readmitted")
    rows = pd.read_csv(path).rename(columns={"age": "x", "sex": "output"})
    rows["readmitted"] = rows["readmitted"].map({"no": "home", "yes": "=1+1"})
    rows["insured"] = np.resize(["Yes", "no", None, "NO"], len(rows))
    rows.loc[::7, "pulse"] = -99
    rows.to_csv(path, index=False)
    columns = {"Pulse": ColumnSettings(missing=("-99",))}
    raw = read_data(path, label="readmitted", columns=columns)
    schema = fit_schema(raw)
    module, examples = build_network("mlp", schema.shape, 2, seed=0), schema.apply(raw)
    train(module, examples, TrainingSettings(epochs=2))
    card = ModelCard(schema, 0.8, {"round": 4}, "auc", (0.7, 0.9), 256)
    card = replace(card, calibration=calibrate(module, examples), columns=columns)
    export_model(module, card, folder)
    outputs = float_outputs(module, examples.x, raw.kind)
    return SimpleNamespace(
        folder=folder,
        rows=rows,
        card=card,
        x=examples.x,
        outputs=outputs,
        classes=np.array(schema.classes)[outputs.argmax(axis=1)],
        probabilities=softmax(outputs + card.calibration.shifts, axis=1),
    )


def test_the_onnx_file_takes_raw_cells_under_the_columns_names(clinic):
    assert any(column.bend for column in clinic.card.schema.columns)
    onnx.checker.check_model(clinic.folder / "model.onnx", full_check=True)
    session = onnxruntime.InferenceSession(clinic.folder / "model.onnx")
    rows = clinic.rows.assign(ward=clinic.rows["ward"].str.upper())
    rows["admitted"] = (pd.to_datetime(rows["admitted"]) - pd.Timestamp(0)).dt.days
    kinds = {"tensor(double)": float, "tensor(string)": object}
    feed = {one.name: rows[one.name].to_numpy(kinds[one.type]) for one in session.get_inputs()}
    assert sorted([*feed, "readmitted"]) == sorted(rows)
    output, prediction, probabilities = session.run(
        ["_output", "prediction", "probabilities"], feed
    )
    np.testing.assert_allclose(output, clinic.outputs, atol=1e-5)
    np.testing.assert_allclose(probabilities, clinic.probabilities, atol=1e-5)
    assert np.array_equal(prediction, clinic.classes)


def test_predict_answers_each_row_and_writes_no_formula(clinic, tmp_path):
    rows = clinic.rows.drop(columns="readmitted").iloc[:, ::-1]
    rows.insert(3, "Patient", [f"00{number}" for number in range(len(rows))])
    rows.to_csv(tmp_path / "new.csv", sep=";", index=False)
    command = f"predict {clinic.folder} {tmp_path}/new.csv -o {tmp_path}/out.csv --keep Patient"
    assert "Wrote 2,000 answers" in CliRunner().invoke(main, command).output
    found = pd.read_csv(tmp_path / "out.csv", dtype={"Patient": str})
    assert found["Patient"].tolist() == rows["Patient"].tolist()
    assert found["prediction"].tolist() == [name.replace("=", "'=") for name in clinic.classes]
    np.testing.assert_allclose(found.iloc[:, 2:], clinic.probabilities, atol=1e-5)
    assert "never overwritten" in CliRunner().invoke(main, command).output


def test_predict_takes_any_single_row_and_names_a_missing_column(clinic, tmp_path):
    for at in {0, clinic.rows["c-reactive protein"].idxmax(), clinic.rows["x"].idxmin()}:
        clinic.rows.iloc[[at]].to_csv(path := tmp_path / "one.csv", index=False)
        found = api.predict(clinic.folder, path)
        np.testing.assert_allclose(found.probabilities[0], clinic.probabilities[at], atol=1e-5)
    clinic.rows.drop(columns="ward").to_csv(path, index=False)
    with pytest.raises(api.CoveyError, match="no column 'ward'"):
        api.predict(clinic.folder, path)


def test_the_prover_reads_the_network_out_of_an_export(clinic):
    model = api.Model.from_onnx(clinic.folder / "model.onnx")
    np.testing.assert_allclose(model.floats.logits(clinic.x), clinic.outputs, atol=1e-5)


def test_the_card_says_what_was_verified_and_on_how_many_examples(clinic):
    text = (clinic.folder / "model-card.md").read_text()
    assert "auc 0.800 (95% interval: 0.700 to 0.900) on 256 examples" in text
    assert "calibrated on 2,000 examples" in text
    assert "## Not verified" in text
    results = SiteResult("0xA", 40, {"auc": 0.91}), SiteResult("0xB", 0, {}, "too few")
    schema = clinic.card.schema.model_copy(update={"classes": ("a`\n# <b>", "b")})
    text = ModelCard(schema, 0.91, {}, results=results).markdown()
    assert "0xA proved auc 0.91 on its 40 sealed examples" in text
    assert "0xB has no result: too few" in text
    assert "`a # <b>`" in text
    assert "not calibrated" in text


def test_a_rare_outcome_gets_its_true_rate_on_unseen_rows():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((14_000, 12), np.float32)
    y = (rng.random(len(x)) < expit(x[:, :3].sum(axis=1) - 4.1)).astype(np.int64)
    module, own = build_network("mlp", (12,), 2, seed=0), Examples(x[:4000], y[:4000])
    train(module, own, TrainingSettings())
    logits, rate = float_outputs(module, x[4000:], TaskKind.CLASS), y[4000:].mean()
    assert rate == pytest.approx(0.05, abs=0.01)
    assert softmax(logits, axis=1)[:, 1].mean() > 3 * rate
    risks = softmax(logits + calibrate(module, own).shifts, axis=1)[:, 1]
    assert risks.mean() == pytest.approx(rate, rel=0.2)


@pytest.mark.parametrize(("classes", "sharpness"), [([0, 1, 1, 2], 40), ([0, 1, 1, 1], 1)])
def test_shifts_stay_small_where_examples_are_told_apart_or_a_class_is_absent(classes, sharpness):
    x = np.tile(np.eye(3, dtype=np.float32)[classes] * sharpness, (50, 1))
    shifts = calibrate(nn.Identity(), Examples(x, np.tile(classes, 50))).shifts
    assert np.abs(shifts).max() < 6
    expected = np.bincount(classes, minlength=3) / 4
    np.testing.assert_allclose(softmax(x + shifts, axis=1).mean(axis=0), expected, atol=0.01)


def test_several_labels_that_end_in_a_sigmoid_are_each_calibrated(tmp_path):
    raw = SAMPLES["labels"]()
    schema = fit_schema(raw)
    module = nn.Sequential(build_network("mlp", schema.shape, schema.task.size, 0), nn.Sigmoid())
    examples = schema.apply(raw)
    card = ModelCard(schema, None, {}, calibration=calibrate(module, examples))
    export_model(module, card, tmp_path)
    write_csv(tmp_path / "rows.csv", raw, "label")
    answers = api.predict(tmp_path, tmp_path / "rows.csv")
    np.testing.assert_allclose(answers.probabilities.mean(0), examples.y.mean(0), atol=0.002)
    assert np.array_equal(answers.predictions, answers.outputs > 0.5)
    assert dict(answers.columns()).keys() >= {f"predicted {name}" for name in schema.output_names}


def test_images_go_in_as_pixels_and_uncalibrated_outputs_are_no_probabilities(tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(6, 1, 8, 8), dtype=np.uint8)
    schema = fit_schema(RawData(pixels, np.array(["cat", "dog"] * 3), None, "pixels"))
    module = nn.Sequential(build_network("mlp", schema.shape, 1, seed=0), nn.Sigmoid())
    _, model, _ = export_model(module, ModelCard(schema, None, {}), tmp_path)
    (tmp_path / "new").mkdir()
    for number, image in enumerate(pixels):
        Image.fromarray(image[0]).save(tmp_path / "new" / f"{number}.png")
    expected = module(torch.from_numpy(schema.inputs(RawData(pixels, None, None, "")))).detach()
    output, _ = onnxruntime.InferenceSession(model).run(None, {"values": pixels.astype("f4")})
    np.testing.assert_allclose(output, expected, atol=1e-6)
    found = dict(api.predict(tmp_path, tmp_path / "new").columns())
    assert found["file"] == [f"{number}.png" for number in range(6)]
    np.testing.assert_allclose(found["score of dog"], expected[:, 0], atol=1e-6)
    assert found["prediction"].tolist() == ["dog" if one > 0.5 else "cat" for one in expected]


def test_only_a_file_that_would_be_replaced_stops_an_export(tmp_path, monkeypatch):
    monkeypatch.setattr("covey.client.exports.writing.onnx_bytes", lambda *_: b"slow to make")
    export = nn.Linear(4, 2), ModelCard(fit_schema(table(9, 0)), None, {}), tmp_path
    (tmp_path / "model.py").touch()
    weights, model, card = export_model(*export)
    weights.unlink()
    with pytest.raises(ExportFailed, match=r"model\.onnx exists"):
        export_model(*export)
    assert sorted(tmp_path.iterdir()) == [card, model, tmp_path / "model.py"]


def test_a_number_is_exported_in_its_own_units(tmp_path):
    raw = SAMPLES["number"]()
    schema, module = fit_schema(raw), build_network("mlp", (24,), 1, seed=0)
    x = schema.inputs(raw)[:50]
    costs = float_outputs(module, x, raw.kind) * raw.labels.std() + raw.labels.mean()
    weights, path, _ = export_model(module, ModelCard(schema, 0.5, {}), tmp_path)

    model = api.Model.from_onnx(path)
    np.testing.assert_allclose(model.floats.logits(x), costs, rtol=1e-5)
    assert np.array_equal(model.input_format.schema.labels_of(raw), raw.labels)
    write_csv(tmp_path / "rows.csv", raw.take(slice(50)), "cost")
    answers = dict(api.predict(tmp_path, tmp_path / "rows.csv").columns())
    np.testing.assert_allclose(answers["predicted cost"], costs[:, 0], rtol=1e-5)
    with safetensors.safe_open(weights, "np") as file:
        card = file.metadata()
    named = [card[f"covey.{key}"] for key in ("task", "outputs", "metric")]
    assert named == ["number", '["cost"]', "r2"]
    assert json.loads(card["covey.schema"])["target_scale"] == pytest.approx(raw.labels.std())
