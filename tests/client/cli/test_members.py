import json
import threading

import pytest
from click.testing import CliRunner
from eth_account import Account

from covey.client.base.keys import PASSPHRASE_VARIABLE, throwaway_key
from covey.client.chain.artifacts import Artifact
from covey.client.chain.connection import Chain
from covey.client.chain.logs import read_events
from covey.client.chain.membership import Membership, hold_between_rounds
from covey.client.chain.transactions import Sender
from covey.client.cli.main import main
from covey.client.devnet.chain import LocalChain
from covey.client.peers.identity import Peer
from covey.client.project.folder import Deployment, Project
from scripts.build_artifacts import TEST_ONLY, compile_contract

FINGERPRINT = b"\x07" * 32


class Club:
    """A project whose contract is the membership alone."""

    def __init__(self, folder, local):
        self.folder, self.chain = folder, Chain(local.url)
        self.organizer = Sender(self.chain, throwaway_key(folder / "key.json", "secret"))
        local.fund(self.organizer.address)
        compiled = compile_contract(TEST_ONLY / "Club.sol")
        artifact = Artifact("Club", compiled["abi"], compiled["bytecode"])
        self.contract = self.organizer.deploy("club", artifact)
        self.membership = Membership(self.chain, self.contract.address)
        deployment = Deployment(chain_id=self.chain.chain_id, contract=self.contract.address)
        (folder / "federation.json").write_text(deployment.model_dump_json())
        (folder / "covey.toml").write_text(f'version = 1\n[chain]\nurl = "{local.url}"\n')

    def members(self, *arguments):
        command = ["members", *arguments, "-C", str(self.folder)]
        return CliRunner().invoke(main, command, env={PASSPHRASE_VARIABLE: "secret"})

    def new_member(self):
        member = Sender(self.chain, Account.create())
        admitted = self.members("admit", member.address.lower())
        assert admitted.exit_code == 0, admitted.stderr
        return member


@pytest.fixture(scope="module")
def club(tmp_path_factory):
    with LocalChain() as local:
        yield Club(tmp_path_factory.mktemp("club"), local)


def test_a_member_is_admitted_funded_listed_removed_and_admitted_again(club):
    member = club.new_member()
    assert f"{member.address}  not registered yet" in club.members("list").stdout
    for _ in range(2):
        club.membership.register(member, "example.org:7000", FINGERPRINT)
    assert club.chain.web3.eth.get_transaction_count(member.address) == 1
    assert club.membership.peer(member.address) == Peer(
        member.address, "example.org:7000", FINGERPRINT
    )
    row = {"address": member.address, "endpoint": "example.org:7000", "fingerprint": "07" * 32}
    assert row in json.loads(club.members("list", "--json").stdout)["members"]

    assert club.members("remove", member.address).exit_code == 0
    assert club.membership.peer(member.address) is None
    assert "is not a member" in club.members("remove", member.address).stderr
    assert club.members("admit", member.address, member.address).exit_code == 0
    assert member.address in club.membership.members()


def test_only_the_organizer_admits(club, tmp_path):
    other = throwaway_key(tmp_path / "other.json", "secret")
    result = club.members("admit", other.address, "--key", str(tmp_path / "other.json"))
    assert f"only the organizer, {club.organizer.address}" in result.stderr


def test_a_change_waits_for_the_round_and_holds_the_next_one_back(club, monkeypatch):
    monkeypatch.setattr("covey.client.run.members.has_ended", lambda *_: False)
    newcomer = Account.create().address
    lock = hold_between_rounds(Project.load(club.folder).state_path(club.organizer.address))
    club.organizer.send("open", club.contract.functions.setRound(True))
    seen_by_next_round = []

    def held_by_the_command():
        try:
            with lock.acquire(blocking=False):
                return False
        except TimeoutError:
            return True

    def organize():
        club.chain.wait_until(held_by_the_command)
        club.organizer.send("close", club.contract.functions.setRound(False))
        with lock:
            seen_by_next_round.extend(club.membership.members())

    organizer = threading.Thread(target=organize, daemon=True)
    organizer.start()
    assert club.members("admit", newcomer).exit_code == 0
    organizer.join()
    assert newcomer in seen_by_next_round


def test_a_change_to_an_ended_federation_is_refused(club, monkeypatch):
    monkeypatch.setattr("covey.client.run.members.has_ended", lambda *_: True)
    club.organizer.send("end", club.contract.functions.setRound(True))
    assert "has ended" in club.members("admit", Account.create().address).stderr
    club.organizer.send("reopen", club.contract.functions.setRound(False))


def test_an_endpoint_that_is_not_text_harms_no_reader(club):
    member = club.new_member()
    call = club.contract.functions.register(FINGERPRINT, "\x1b[2J~~")
    data = call._encode_transaction_data().replace(b"~~".hex(), "fffe")
    member._transact("register", {"to": club.contract.address, "data": data}, None)
    assert club.membership.peer(member.address).endpoint == "\x1b[2J\ufffd\ufffd"
    assert read_events(club.chain, club.contract.events.MemberRegistered, member=member.address)
    assert "\\x1b[2J" in club.members("list").stdout
