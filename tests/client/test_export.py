import json

import numpy as np
import pytest
import safetensors
from torch import nn

from covey.client import api
from covey.client.data.samples import SAMPLES
from covey.client.data.schema import fit_schema
from covey.client.run.export import ExportFailed, ModelCard, export_model
from covey.client.training.evaluate import float_outputs
from covey.client.training.networks import build_network
from tests.client.federations import table


def test_only_a_file_that_would_be_replaced_stops_an_export(tmp_path, monkeypatch):
    monkeypatch.setattr("covey.client.run.export._onnx", lambda *_: b"slow to make")
    export = nn.Linear(4, 2), ModelCard(fit_schema(table(9, 0)), None, {}), tmp_path
    (tmp_path / "model.py").touch()
    weights, onnx = export_model(*export)
    weights.unlink()
    with pytest.raises(ExportFailed, match=r"model\.onnx exists"):
        export_model(*export)
    assert sorted(tmp_path.iterdir()) == [onnx, tmp_path / "model.py"]


def test_a_number_is_exported_in_its_own_units(tmp_path):
    raw = SAMPLES["number"]()
    schema, module = fit_schema(raw), build_network("mlp", (24,), 1, seed=0)
    x = schema.inputs(raw)[:50]
    costs = float_outputs(module, x, raw.kind) * raw.labels.std() + raw.labels.mean()
    weights, onnx = export_model(module, ModelCard(schema, 0.5, {}), tmp_path)

    model = api.Model.from_onnx(onnx)
    np.testing.assert_allclose(model.floats.logits(x), costs, rtol=1e-5)
    assert np.array_equal(model.input_format.schema.labels_of(raw), raw.labels)
    with safetensors.safe_open(weights, "np") as file:
        card = file.metadata()
    named = [card[f"covey.{key}"] for key in ("task", "outputs", "metric")]
    assert named == ["number", '["cost"]', "r2"]
    assert json.loads(card["covey.schema"])["target_scale"] == pytest.approx(raw.labels.std())
