"""The commands by which members and rounds change, on a relay before its first round."""

import json

import pytest
from click.testing import CliRunner

from covey.client import api
from covey.client.base.keys import PASSPHRASE_VARIABLE, throwaway_key
from covey.client.cli.main import main
from covey.client.federation.member import open_member
from covey.client.run.protocols import check_can_run


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A project with one admitted member, that key, and a function that runs a command."""
    folder = tmp_path_factory.mktemp("changes")
    organizer, key, _ = (
        throwaway_key(folder / f"{name}.json", "secret") for name in ("organizer", "old", "new")
    )
    with api.local_chain(folder / "chain", fund=[organizer.address]) as chain:
        settings = {"protocol": "relay", "chain": {"url": chain.url}, "relay": {"rounds": 2}}
        project = api.new_project(folder / "project", example="breast-cancer", **settings)
        api.new_setup(project.folder / "setup.srs", 12)
        api.deploy(project, organizer)
        api.admit(project, organizer, key.address)

        def run(line, by=None):
            words = [str(folder / w) if w.endswith(".json") else w for w in line.split()]
            words += ["-C", str(project.folder), *(["--key", str(folder / by)] if by else [])]
            return CliRunner().invoke(main, words, env={PASSPHRASE_VARIABLE: "secret"})

        yield project, key, run


def test_a_member_pauses_moves_and_accepts_rounds(site):
    project, key, run = site

    def status():
        return json.loads(run("status --json").stdout)

    assert "is not a member" in run("members pause", "organizer.json").stderr
    assert run("members pause", "old.json").exit_code == 0
    assert status()["paused"] == [key.address]
    assert "2 rounds already" in run("rounds extend 1", "organizer.json").stderr
    assert key.address in run("rounds extend 5", "organizer.json").stdout
    assert "has not joined" in run("rounds accept --yes", "old.json").stderr
    assert "is in use" in run("key move organizer.json", "old.json").stderr
    with open_member(project, key) as member:
        member.ask_consent(["the terms"], True)
        assert "another process" in run("key move new.json", "old.json").stderr
    for _ in range(2):
        assert key.address in run("key move new.json", "old.json").stdout
    assert "is retired" in run("members leave", "old.json").stderr

    assert "give --yes" in run("rounds accept", "new.json").stderr
    assert (status()["rounds_offered"], status()["yet_to_accept"]) == (3, [key.address])
    assert "Rounds: 5 in all" in run("rounds accept --yes", "new.json").stderr
    assert run("members resume", "new.json").exit_code == 0
    assert (status()["paused"], status()["rounds_added"]) == ([], 3)
    check_can_run(project)  # whose file still says 2
    assert "has not ended" in run("deploy --continue", "organizer.json").stderr
