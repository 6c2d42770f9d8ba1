"""`covey inspect` for projects and model files. test_against_chain.py holds it to receipts."""

import json

import pytest
from click.testing import CliRunner

from covey.client.cli.main import main
from covey.client.data.writers import write_csv
from covey.client.project.scaffold import template
from covey.client.run.projects import new_project
from covey.client.simulation.costs import meter
from tests.client.federations import table

COUNTED_STEP = """

def training_step(model, optimiser, x, y):
    from covey.client.simulation.costs import meter

    meter.time.now += len(x)
"""


class Clock:
    """Stands still, but for a second for each example that is trained on."""

    now = 0

    def perf_counter(self):
        return self.now


@pytest.fixture
def code(tmp_path):
    (path := tmp_path / "model.py").write_text(template("model.py"))
    return path


def inspect(*arguments):
    return CliRunner().invoke(main, ["inspect", *map(str, arguments)])


def found(*arguments):
    return json.loads(inspect(*arguments, "--json").stdout)


def test_a_model_file_takes_its_shape_from_data_or_options(code):
    write_csv(data := code.with_name("site.csv"), table(90, 0), "ill")
    read = found(code, "--data", data, "--label=ill", "--batch-size=32")
    told = found(code, "--shape=4", "--classes=2", "--batch-size=32", "--parties=5")
    assert read["parameters"] == told["parameters"] == 5 * 64 + 65 * 32 + 33 * 2
    few, many = read["round"], told["round"]
    assert (few["examples"], few["peers"], many["examples"], many["peers"]) == (90, 2, 1000, 4)
    assert many["traffic_bytes"]["to_peers"] == 2 * few["traffic_bytes"]["to_peers"]
    assert many["gas"]["total"] == many["gas"]["organizer"] + 5 * many["gas"]["party"]
    assert min(few["seconds"].values()) > 0
    assert few["memory_bytes"] > 10**8  # torch alone takes more


@pytest.mark.parametrize("options", [[], ["--shape=4"], ["--classes=2"]])
def test_a_model_file_without_shape_and_classes_says_so(code, options):
    assert "--data, or both --shape and --classes" in inspect(code, *options).output


def test_a_frozen_layer_is_no_traffic(code):
    options = ["--shape=40", "--classes=2", "--batch-size=32"]
    whole = found(code, *options)["round"]["traffic_bytes"]["to_peers"]
    code.write_text(code.read_text().replace("shape), 64)", "shape), 64).requires_grad_(False)"))
    assert 0 < found(code, *options)["round"]["traffic_bytes"]["to_peers"] < whole - 2 * 40 * 64


@pytest.mark.parametrize(
    ("protocol", "parties", "trained"),
    [("exchange", 3, 10_000), ("relay", 2, 7500 // 7), ("relay", 3, 7500)],
)
def test_training_time_is_scaled_to_the_epochs_and_examples(
    tmp_path, monkeypatch, protocol, parties, trained
):
    new_project(tmp_path, example="breast-cancer", protocol=protocol, training={"epochs": 3})
    (tmp_path / "model.py").write_text(template("model.py") + COUNTED_STEP)
    monkeypatch.setattr(meter, "time", Clock())
    seconds = found("-C", tmp_path, "--examples=10000", f"--parties={parties}")["round"]["seconds"]
    assert seconds["train"] == seconds["total"] == pytest.approx(3 * trained)
    assert "Memory" in inspect(tmp_path / "model.py").stdout
