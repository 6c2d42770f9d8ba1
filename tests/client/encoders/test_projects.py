"""Encoders through what users call, with functions of the project's own as the encoders."""

import json
import shutil

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from covey.client import api
from covey.client.base.keys import throwaway_key
from covey.client.cli.main import main
from covey.client.data.schema import Schema
from covey.client.project.data import founding_data, party_examples
from covey.client.project.encoder_choice import encoded_inputs
from covey.client.project.model_code import build_model
from covey.client.simulation.settings import Simulation

WORDS = """
import zlib
import torch


class Words(nn.EmbeddingBag):
    def forward(self, texts):
        rows = [[zlib.crc32(word.encode()) % 999 for word in text.split()] for text in texts]
        return torch.stack([self.weight[row].sum(0) for row in rows])


def build_encoder():
    weights = torch.randn(999, 64, generator=torch.Generator().manual_seed(1))
    return Words.from_pretrained(weights)
"""
COLOURS = """
import numpy as np


def colours():
    return lambda images: np.array([np.ravel(image.resize((2, 2))) for image in images])
"""


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def text_project(folder, **settings):
    model = {"encoder": "model.py:build_encoder"}
    project = api.new_project(folder, example="encoder", model=model, **settings)
    with (folder / "model.py").open("a") as code:
        code.write(WORDS)
    return project


@pytest.fixture
def founded(tmp_path):
    project = text_project(tmp_path / "clinic")
    schema, pool = founding_data(project)
    return project, Schema.model_validate_json(schema.model_dump_json()), pool


def test_a_real_relay_learns_from_text_and_turns_away_another_encoder(tmp_path):
    organizer, *keys = (throwaway_key(tmp_path / f"{at}.json", "pass") for at in range(3))
    with (
        api.local_chain(tmp_path / "chain", fund=[organizer.address]) as chain,
        api.Background() as members,
    ):
        settings = {"chain": {"url": chain.url}, "relay": {"rounds": 2, "pause": 0}}
        project = text_project(tmp_path / "clinic", protocol="relay", **settings)
        api.new_setup(project.folder / "setup.srs", 12)
        api.deploy(project, organizer)
        api.admit(project, organizer, *(key.address for key in keys))
        other = shutil.copytree(project.folder, tmp_path / "other")
        edit(other / "model.py", "text.split()", "text.lower().split()")
        with pytest.raises(api.CoveyError, match="the weights or the preprocessing differ"):
            api.run_party(api.open_project(other), keys[0], consent=True)

        members.start(api.run_organizer, project, organizer)
        for number, key in enumerate(keys, start=1):
            data = project.folder / f"data/sample-party-{number}.csv"
            members.start(api.run_party, project, key, consent=True, data=data)
        members.wait()
        assert not api.watch(project).audit().findings
    assert project.deployment().private["data"]["shape"] == [64]


@pytest.mark.parametrize("protocol", ["exchange", "relay"])
def test_the_example_learns_more_than_its_parties_alone(tmp_path, protocol):
    project = text_project(tmp_path, protocol=protocol)
    result = api.run_simulation(project.folder, rounds=4, baselines="alone")
    assert result.accuracy["covey"] > result.accuracy["alone"] + 0.05
    assert len([*tmp_path.glob("state/features/*.sqlite")]) == 1


def test_simulates_a_folder_of_images_of_many_sizes(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    for number in range(400):
        pixels = rng.integers(200, size=(*rng.integers(4, 12, 2), 3), dtype=np.uint8)
        pixels[..., number % 2] += 55
        (folder := tmp_path / "photos" / ("red", "green")[number % 2]).mkdir(0o777, True, True)
        Image.fromarray(pixels).save(folder / f"{number}.png")
    (tmp_path / "own.py").write_text(COLOURS)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    options = "--data photos --encoder own.py:colours --parties 3 --rounds 2 --workers 1 --json"
    result = CliRunner().invoke(main, ["simulate", *options.split()])
    assert result.exit_code == 0, result.output
    assert json.loads(result.stdout)["accuracy"]["covey"] > 0.9


def test_a_site_and_a_user_of_the_model_get_the_organizers_inputs(founded, tmp_path):
    project, schema, pool = founded
    assert (schema.encoder.name, schema.encoder.column) == ("model.py:build_encoder", "message")
    rows = (project.folder / "data/sample-pool.csv").read_text().splitlines()[1:6]
    texts, desks = zip(*(row.rsplit(",", 1) for row in rows), strict=True)
    lines = [f"{desk.upper()}\tA{at}\t{texts[at]}" for at, desk in enumerate(desks)]
    (site := tmp_path / "site.tsv").write_text("\n".join(["Desk\tpatient id\tMessage", *lines]))
    edit(project.folder / "model.py", "import zlib", "# A comment.\nimport zlib")
    edit(project.folder / "model.py", "nn.Linear(64, 32)", "nn.Linear(64, 32, bias=False)")

    examples = party_examples(project.overridden({"party.data": site}), schema)
    assert np.array_equal(examples.x, pool.x[:5])
    assert np.array_equal(examples.y, pool.y[:5])
    for source in site, [*texts]:
        encoder = f"{project.folder}/model.py:build_encoder"
        assert np.allclose(encoded_inputs(source, schema, encoder), pool.x[:5], atol=1e-5)
    with pytest.raises(api.CoveyError, match="not on the hub: give its folder or function"):
        encoded_inputs(site, schema)
    with pytest.raises(api.CoveyError, match="holds images; the model takes text"):
        encoded_inputs(np.zeros((2, 8, 8), np.uint8), schema, encoder)


def test_the_defaults_follow_from_the_encoder_and_give_way_to_the_users(founded):
    project, schema, _ = founded
    assert len([*build_model(project, schema).parameters()]) == 2
    assert project.config.training.learning_rate == 0.01
    assert Simulation.from_names({"encoder": "makers/small"}).model == "linear"
    assert Simulation.from_names({"encoder": "makers/small"}).training.learning_rate == 0.01
    edit(project.folder / "covey.toml", "# learning_rate = 0.05", "learning_rate = 0.05")
    assert Simulation.from_names({"project": project.folder}).training.learning_rate == 0.05


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("model.py", "manual_seed(1)", "manual_seed(2)", "the weights or the preprocessing differ"),
        ("covey.toml", 'encoder = "model', '# "', "come from the encoder model.py:build_encoder"),
        ("covey.toml", ":build_encoder", ":absent", "has no function absent"),
        ("covey.toml", ":build_encoder", ":build_model", "called with no arguments"),
        ("covey.toml", "model.py:build_encoder", "./absent", "is no folder, no model on the hub"),
        ("covey.toml", '\ntext = "message"', '\nignore = ["message"]', "a feature and ignored"),
    ],
)
def test_refuses_a_site_that_would_get_other_features(founded, name, old, new, message):
    project, schema, _ = founded
    edit(project.folder / name, old, new)
    with pytest.raises(api.CoveyError, match=message):
        party_examples(api.open_project(project.folder), schema)
