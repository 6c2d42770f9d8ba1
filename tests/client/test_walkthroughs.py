import json
import os
import sys
from pathlib import Path

import onnxruntime

from covey.client.data.schema import Schema
from covey.client.data.sources import load_examples
from scripts.walkthrough import follow_walkthroughs


def test_an_organizer_and_two_parties_follow_the_docs(tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    follow_walkthroughs(tmp_path, os.environ | {"PATH": path})

    model = onnxruntime.InferenceSession(tmp_path / "a" / "export" / "model.onnx")
    card = model.get_modelmeta().custom_metadata_map
    assert json.loads(card["covey.classes"]) == ["benign", "malignant"]
    assert json.loads(card["covey.origin"])["round"] == 4
    assert float(card["covey.verified_score"]) > 0.75
    low, high = json.loads(card["covey.score_interval"])
    assert low < float(card["covey.verified_score"]) <= high

    schema = Schema.model_validate_json(card["covey.schema"])
    unseen = load_examples(tmp_path / "clinic/data/sample-party-3.csv", schema, label="label")
    assert (model.run(None, {"x": unseen.x})[0].argmax(axis=1) == unseen.y).mean() > 0.85
