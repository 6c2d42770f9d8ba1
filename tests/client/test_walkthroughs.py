import json
import os
import sys
from pathlib import Path

import onnxruntime
import pandas as pd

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

    unseen = pd.read_csv(tmp_path / "clinic/data/sample-party-3.csv")
    feed = {column.name: unseen[column.name].to_numpy() for column in model.get_inputs()}
    assert (model.run(["prediction"], feed)[0] == unseen["label"]).mean() > 0.85

    own = pd.read_csv(tmp_path / "clinic/data/sample-party-1.csv")
    risks = pd.read_csv(tmp_path / "a" / "answers.csv")["probability of malignant"]
    assert abs(risks.mean() - (own["label"] == "malignant").mean()) < 0.01
