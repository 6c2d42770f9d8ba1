"""`covey check`, and each of the three places where a meeting point runs, on a real chain."""

import json
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest
from click.testing import CliRunner
from eth_account import Account

from covey.client.base.settings import InvalidConfig
from covey.client.chain.errors import RpcRefused
from covey.client.cli.main import main
from covey.client.federation.member import open_member
from covey.client.federation.reach import Reach
from covey.client.peers.client import request
from covey.client.peers.endpoint import AT_THE_MEETING_POINT
from covey.client.run.check import check_site
from covey.client.run.hosting import organizers_meeting_point
from covey.client.run.observer import watch
from tests.client.federations import table_federation

TOPICS = ["chain", "key", "funds", "data", "set-up", "reachability"]


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    with table_federation(tmp_path_factory.mktemp("check"), parties=2) as local:
        yield local


@pytest.fixture
def unused_port():
    with socket.socket() as held:  # Bound but not listening, so no other test gets it.
        held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def checked(local, settings=None, key=None):
    project = local.project.overridden({"party.data": local.share_files[0]} | (settings or {}))
    return {each.topic: each for each in check_site(project, key or local.accounts[0])}


def not_ok(results):
    return {topic: each.outcome for topic, each in results.items() if each.outcome != "ok"}


def test_a_site_that_is_ready_hears_so_and_has_sent_and_kept_nothing(local):
    sent = local.chain.web3.eth.get_transaction_count(local.parties[0])
    options = [f"--key={local._key_file(0)}", f"--data={local.share_files[0]}", "--json"]
    result = CliRunner(env={"COVEY_PASSPHRASE": local._passphrase}).invoke(
        main, ["check", f"--project={local.project.folder}", *options]
    )
    facts = json.loads(result.stdout)
    assert (result.exit_code, facts["ready"]) == (0, True)
    assert [(each["topic"], each["outcome"]) for each in facts["checks"]] == [
        (topic, "ok") for topic in TOPICS
    ]
    assert "came back" in facts["checks"][-1]["detail"]
    assert local.chain.web3.eth.get_transaction_count(local.parties[0]) == sent
    assert not local.state_path(0).exists()


def test_a_wrong_passphrase_fails_and_leaves_the_other_checks_to_run(local):
    result = CliRunner(env={"COVEY_PASSPHRASE": "wrong"}).invoke(
        main, ["check", f"--project={local.project.folder}", f"--data={local.share_files[0]}"]
    )
    outcomes = [line.split()[1] for line in result.stdout.splitlines()]
    assert outcomes == ["ok", "failed", "skipped", "ok", "skipped", "skipped"]
    assert result.exit_code == 1


def test_each_fault_is_named_under_its_topic(local, tmp_path, unused_port):
    results = checked(
        local,
        {"exchange.setup": tmp_path / "lost.srs", "meeting.url": f"http://127.0.0.1:{unused_port}"},
    )
    assert not_ok(results) == {"set-up": "failed", "reachability": "failed"}
    assert "lost.srs" in results["set-up"].detail
    assert "only while `covey organizer` does" in results["reachability"].detail
    (table := tmp_path / "own.csv").write_text("height,label\n1,ill\n2,healthy\n")
    results = checked(local, {"party.data": table, "party.endpoint": f"127.0.0.1:{unused_port}"})
    assert not_ok(results) == {"data": "failed", "set-up": "skipped", "reachability": "failed"}
    assert not_ok(checked(local, {"protocol": "relay"}))["chain"] == "failed"


def test_a_site_can_check_before_it_is_admitted(local):
    results = checked(local, key=Account.create())
    assert not_ok(results) == {}
    assert "not admitted yet" in results["funds"].detail
    assert "once it is admitted" in results["reachability"].detail


def test_a_member_without_ether_is_told(local):
    poor = Account.create()
    with open_member(local.project, local.organizer) as organizer:
        admit = local.chain.contract("Membership", local.address).functions.admit([poor.address])
        organizer.sender.send("admit", admit)
    assert not_ok(checked(local, key=poor)) == {"funds": "failed"}


def test_with_other_machines_a_party_opens_no_port_unless_it_sets_one(local, monkeypatch):
    remote = local.project.overridden({"chain.url": "https://node.invalid"})
    assert Reach.of(remote, local.chain).endpoint(0) == AT_THE_MEETING_POINT
    direct = remote.overridden({"party.listen": "0.0.0.0:7400", "party.endpoint": "a.invalid:7"})
    assert Reach.of(direct, local.chain).endpoint(7400) == "a.invalid:7"

    def refuse(method):
        raise RpcRefused(method, {})

    monkeypatch.setattr(local.chain.rpc, "ask", refuse)
    with pytest.raises(InvalidConfig, match=r"set meeting\.url"):
        Reach.of(remote, local.chain)
    assert "from this machine only" in Reach.of(local.project, local.chain).describe(7400)


def test_the_organizer_runs_a_meeting_point_that_members_trust_and_meet_at(local, unused_port):
    settings = {"meeting.url": f"https://127.0.0.1:{unused_port}", "state": "elsewhere"}
    project = local.project.overridden(settings)
    with ExitStack() as stack:
        organizer = stack.enter_context(open_member(project, local.organizer))
        stack.enter_context(organizers_meeting_point(organizer))
        members = [stack.enter_context(open_member(project, key)) for key in local.accounts]
        (caller, _), (_, server) = (stack.enter_context(each.serving()) for each in members)
        server.route("who", lambda who, _: who.encode(), 0)
        peer = watch(project).members()[local.parties[1]]
        assert peer.endpoint == AT_THE_MEETING_POINT
        assert request(caller, peer, "who", b"", 100).decode() == local.parties[0]
        assert stack.enter_context(organizer.calling("organizer")).meeting.is_up.wait(120)
        with pytest.raises(InvalidConfig, match=r"meeting\.listen"):
            organizers_meeting_point(organizer).__enter__()


def test_behind_a_reverse_proxy_the_organizers_speaks_plain_http(local, unused_port):
    inside = f"127.0.0.1:{unused_port}"
    settings = {"url": "https://meet.invalid", "listen": inside, "behind_proxy": True}
    project = local.project.overridden({f"meeting.{key}": settings[key] for key in settings})
    with open_member(project, local.organizer) as organizer, organizers_meeting_point(organizer):
        results = checked(local, {"meeting.url": f"http://{inside}"})
    assert results["reachability"].detail.startswith("a call through the meeting point")


def test_anyone_runs_one_from_the_chains_url_and_the_contracts_address(local, tmp_path):
    place = [local.address, f"--url={local.local_chain.url}", "--listen=127.0.0.1:0"]
    command = [sys.executable, "-m", "covey.client.cli", "meeting", *place]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=tmp_path) as process:
        try:
            results = checked(local, {"meeting.url": process.stdout.readline().split()[-1]})
        finally:
            process.send_signal(signal.SIGTERM)
    assert results["reachability"].detail.startswith("a call through the meeting point")
