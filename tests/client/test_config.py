import re
import tomllib
from pathlib import Path

import pytest
from click.testing import CliRunner
from pydantic import BaseModel

from covey.client.base.settings import InvalidConfig
from covey.client.cli.main import main
from covey.client.data.schema import fit_schema
from covey.client.project.config import Config, load_config
from covey.client.project.data import organizer_pool, party_examples
from covey.client.project.folder import Deployment, Project
from covey.client.project.manifest import Manifest
from covey.client.project.scaffold import template, write_project
from scripts.toolchain.environment import ROOT
from tests.client.federations import FEATURES, table


def load(tmp_path, text):
    path = tmp_path / "covey.toml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_config(path)


def keys_of(model):
    for name, field in model.model_fields.items():
        if not isinstance(field.default, BaseModel):
            yield name
        elif name != "relay":
            yield from keys_of(type(field.default))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "version is missing"),
        ("version = 2", "has format version 2; this Covey reads version 1"),
        ("version = 1\nprotocol = 'swap'", "protocol: Input should be 'exchange' or 'relay'"),
        ("version = 1\n[exchange]\nshare = 1.5", "exchange.share: Input should be less"),
        ("version = 1\n[exchange]\nshare = nan", "exchange.share"),
        ("version = 1\n[exchange]\ntest_inputs = 31", "exchange.test_inputs"),
        (
            "version = 1\n[exchange.deadlines]\nprof = 5",
            "exchange.deadlines.prof: there is no such",
        ),
        ("version = 1\n[exchange.graph]\nedges = [['a', 'b']]", "exchange.graph.edges.0.0: an add"),
        ("version = 1\n[party]\nlisten = '7400'", "party.listen"),
        ("version = 1\n[organizer]\npublishable = true", "organizer.publishable: repeat the pool"),
        ("version = 1\n[training\n", "is not valid TOML"),
        pytest.param("a = " + "[" * 5000, "is not valid TOML", id="nested"),
        pytest.param("#" * 2**21, "over the limit", id="large"),
        ("version = 1".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_errors_name_the_key(tmp_path, text, message):
    with pytest.raises(InvalidConfig, match=re.escape(message)):
        load(tmp_path, text)


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    text = template("covey.toml")
    assert load(tmp_path, "\ufeff" + text.replace("\n", "\r\n")) == load(tmp_path, text)


def test_letter_case_and_quoted_numbers_do_not_matter(tmp_path):
    config = load(tmp_path, "version = '1'\nprotocol = 'Relay'\n[exchange]\nrounds = '4'")
    assert (config.protocol, config.exchange.rounds) == ("relay", 4)
    config = load(tmp_path, "version = 1\ntraining.optimiser = 'Adam'\nrelay.combiner = 'Fisher'")
    assert (config.training.optimiser, config.relay.rule.combiner) == ("adam", "fisher")


def test_the_templates_commented_keys_are_valid():
    text = template("covey.toml").replace('"0x..."', f'"0x{"1" * 40}"')
    text = re.sub(r"^# (?!listen)(\w+ = |\[\w+\])", r"\1", text, flags=re.MULTILINE)
    assert Config.model_validate(tomllib.loads(text)).exchange.graph.locality_limit == 2


def test_the_reference_has_every_key():
    reference = (ROOT / "docs" / "reference.md").read_text()
    assert [key for key in keys_of(Config) if not re.search(rf"[`\[]{key}[`\]]", reference)] == []


def test_the_schema_must_be_the_one_whose_salted_hash_is_on_chain(project):
    manifest, twin = (Manifest(protocol="relay", data=fit_schema(table(9, 0))) for _ in range(2))
    deployment = Deployment(chain_id=1, contract="0x" + "ab" * 20, private=manifest.private())
    project.deployment_file.write_text(deployment.model_dump_json(indent=2))
    assert Manifest.decode(manifest.encode(), project) == manifest
    with pytest.raises(InvalidConfig, match="has format version 9"):
        Manifest.decode(manifest.encode().replace(b'"version":2', b'"version":9'), project)
    with pytest.raises(InvalidConfig, match="does not hold the schema whose hash is on chain"):
        Manifest.decode(twin.encode(), project)
    project.deployment_file.write_text(deployment.model_dump_json().replace("pulse", "pulses"))
    with pytest.raises(InvalidConfig, match="does not hold the schema whose hash is on chain"):
        Manifest.decode(manifest.encode(), project)


def test_the_keys_of_the_first_release_still_work(project):
    old = {"organizer.shareable": "", "organizer.publishable": "data/sample-pool.csv"}
    project = project.overridden(old | {"exchange.deadlines": {"reveal": 5}})
    assert len(organizer_pool(project)) == 50


@pytest.fixture
def project(tmp_path):
    return write_project(tmp_path, {}, template("model.py"), table(50, 0), [table(20, 1)])


def test_a_project_is_never_overwritten(project):
    with pytest.raises(InvalidConfig, match="never overwritten"):
        write_project(project.folder, {}, "")
    assert Project.load(project.folder) == project


def test_pointing_the_pool_at_other_data_withdraws_the_declaration(project):
    assert len(organizer_pool(project)) == 50
    private = project.overridden({"organizer.pool": "data/sample-party-1.csv"})
    with pytest.raises(InvalidConfig, match=r"organizer\.shareable does not name"):
        organizer_pool(private)


def test_plain_http_to_another_machine_needs_a_trusted_network(project, monkeypatch):
    monkeypatch.setattr("covey.client.chain.connection.Chain", None)  # nothing may be called
    remote = project.overridden({"chain.url": "http://node.invalid:8545"})
    assert remote.config.chain.is_exposed
    with pytest.raises(InvalidConfig, match=r"chain\.trusted_network"):
        remote.chain()
    for safe in ({"chain.trusted_network": True}, {"chain.url": "https://node.invalid"}):
        assert not remote.overridden(safe).config.chain.is_exposed


def test_ignored_columns_are_no_part_of_the_pool(project):
    assert organizer_pool(project.overridden({"data.ignore": ["age"]})).features == FEATURES[1:]


def test_a_python_file_can_give_a_torch_dataset(project):
    (project.folder / "own.py").write_text(
        "import torch\n"
        "def dataset():\n"
        "    return torch.utils.data.TensorDataset(torch.ones(6, 4), torch.arange(6) % 2)\n"
    )
    schema = fit_schema(table(50, 0)).model_copy(update={"classes": ("0", "1")})
    examples = party_examples(project.overridden({"party.data": "own.py"}), schema)
    assert examples.y.tolist() == [0, 1] * 3


def test_other_data_does_not_get_the_configured_labels(tmp_path):
    write_project(tmp_path, {"party": {"data": "images", "labels": "labels"}}, "")
    result = CliRunner().invoke(main, ["party", "-C", str(tmp_path), "--data", "other-images"])
    assert "party.labels holds the labels of party.data" in result.output


def test_a_path_on_the_command_line_is_relative_to_the_working_folder(project):
    assert project.overridden({"key": Path("mine.json")}).key_file == Path.cwd() / "mine.json"
