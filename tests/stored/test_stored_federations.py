"""Federations of release 0.1.0 keep opening. If this fails, fix the code, never the files."""

import json
import shutil
from contextlib import contextmanager

import pytest
import safetensors.torch
from click.testing import CliRunner
from eth_account import Account

from covey.client.base.settings import InvalidConfig
from covey.client.base.state import StateError
from covey.client.chain.connection import Chain
from covey.client.cli.main import main
from covey.client.devnet.chain import LocalChain
from covey.client.project.folder import Project
from covey.client.run.members import admit, run_organizer, run_party
from covey.client.run.observer import watch
from covey.client.run.protocols import readers_at
from covey.client.version_1.exchange_chain import Version1Exchange, Version1Plan, published_inputs
from covey.client.version_1.federation import Version1Manifest
from tests.client.chain_search import leaks, secrets_of
from tests.stored.files import VERSION_1

PROTOCOLS = ["exchange", "relay"]
# What 0.1.0's `covey status` says, four blocks before the end.
UNFINISHED = {
    "exchange": (2, "reveal", "0x6AA8eC65558Dc28FE431e1229c9965ead1e6130F"),
    "relay": (2, "collect", "0x23BFa0Ff9a0b2ED402b6E1FC5E5fb05121b2619D"),
}


@contextmanager
def stored(protocol, scratch, lost_blocks=0):
    folder = shutil.copytree(VERSION_1 / "finished" / protocol, scratch / protocol)
    blocks = (folder / "chain/blocks.jsonl").read_text().splitlines(keepends=True)
    (folder / "chain/blocks.jsonl").write_text("".join(blocks[: len(blocks) - lost_blocks]))
    with LocalChain("anvil", folder=folder / "chain") as local:
        yield Project.load(folder).overridden({"chain.url": local.url})


def facts_of(project):
    return json.loads((project.folder / "facts.json").read_text())


def final_model(project):
    party, federation = facts_of(project)["export"]["party"], project.federation()
    readers = readers_at(*federation)
    return readers.final_model(project, *federation, party, project.state_path(party))


def open_finished(scratch):
    for protocol in PROTOCOLS:
        with stored(protocol, scratch) as project:
            assert final_model(project).round == facts_of(project)["export"]["round"]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_export_audit_and_report_say_what_the_release_said(protocol, tmp_path):
    with stored(protocol, tmp_path) as project:

        def covey(*arguments):
            where = ["-C", str(project.folder), "--url", project.config.chain.url]
            result = CliRunner().invoke(main, [*map(str, arguments), *where])
            assert result.exit_code == 0, (result.output, result.exception)
            return result.stdout

        facts, folder = facts_of(project), project.folder
        assert json.loads(covey("audit", "--json")) == facts["audit"]
        assert json.loads(covey("status", "--json"))["phase"] == "finished"
        covey("report", "--out", tmp_path / "report.html")
        export = covey("export", "--json", "--key", folder / "party-1.key.json", "-o", tmp_path)
    assert "Audit clean" in (tmp_path / "report.html").read_text()
    assert facts["export"].items() <= json.loads(export).items()
    now, then = map(
        safetensors.torch.load_file,
        (tmp_path / "model.safetensors", folder / "exported.safetensors"),
    )
    assert now.keys() == then.keys()
    assert all(now[name].equal(then[name]) for name in then)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_running_federation_is_left_to_its_release(protocol, tmp_path):
    with stored(protocol, tmp_path, lost_blocks=4) as project:
        for run in run_party, run_organizer, admit:
            with pytest.raises(InvalidConfig, match=r"Covey 0\.1\.0: finish it with that release"):
                run(project, Account.create())
        status = watch(project).status()
        assert (status.round, status.phase, *status.awaited) == UNFINISHED[protocol]
        if protocol == "exchange":
            # The opening is the closing round's, so round 1's model is judged by its answers.
            assert final_model(project).round == 1


def test_the_search_of_a_chain_finds_what_the_release_published(tmp_path):
    folder = shutil.copytree(VERSION_1 / "finished/exchange", tmp_path / "exchange")
    with LocalChain("anvil", folder=folder / "chain") as local:
        contract = Version1Exchange(Chain(local.url), Project.load(folder).deployment().contract)
        record, schema = contract.round(1), Version1Manifest.decode(contract.manifest()).data
        batch = published_inputs(Version1Plan.read(contract), record), list(record.labels)
        found = leaks(local, secrets_of(schema, [batch]))
    for kind in "columns", "classes", "statistics", "inputs", "labels":
        assert found[kind] >= {"transactions", "logs"}
    assert "storage" in found["hashes"]


def nudge(weights):
    weights["0.weight"][0, 0] *= 1.000001


def shift(weights):
    weights["0.weight"][0, 0] += 0.05


def negate(weights):
    weights["2.weight"] *= -1


@pytest.mark.parametrize(
    ("damage", "lost"),
    [(nudge, []), (shift, ["checkpoint"]), (negate, ["checkpoint", "opening"])],
)
def test_damaged_weights_get_no_score_whichever_evidence_is_left(tmp_path, damage, lost):
    with stored("exchange", tmp_path) as project:
        state = project.state_path(facts_of(project)["export"]["party"])
        for name in lost:
            (state / name).unlink()
        assert final_model(project).score == 0.98
        path = state / "rounds/2/committed.safetensors"
        weights = safetensors.torch.load(path.read_bytes())
        damage(weights)
        path.write_bytes(safetensors.torch.save(weights))
        with pytest.raises(StateError, match="not the model that was scored in round 2"):
            final_model(project)


HALVED = """
from torch import nn


class Halved(nn.Sequential):
    def forward(self, x):
        return super().forward(x) * 0.5


def build_model(shape, classes):
    return Halved(nn.Linear(*shape, 4), nn.ReLU(), nn.Linear(4, classes))
"""


def test_an_edited_model_gets_no_score(tmp_path):
    with stored("exchange", tmp_path) as project:
        (tmp_path / "halved.py").write_text(HALVED)
        with pytest.raises(StateError, match="not the model that was scored"):
            final_model(project.overridden({"model.code": tmp_path / "halved.py"}))
        code = (project.folder / "model.py").read_text().replace("ReLU", "Tanh")
        (tmp_path / "tanh.py").write_text(code)
        with pytest.raises(InvalidConfig, match="another architecture"):
            final_model(project.overridden({"model.code": tmp_path / "tanh.py"}))
