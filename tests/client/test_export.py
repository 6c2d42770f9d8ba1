import pytest
from torch import nn

from covey.client.data.schema import fit_schema
from covey.client.run.export import ExportFailed, ModelCard, export_model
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
