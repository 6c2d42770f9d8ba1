import os
import socket
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from covey.client.base.state import StateFolder
from covey.client.peers.client import request
from covey.client.peers.endpoint import InvalidEndpoint, host_and_port
from covey.client.peers.errors import PeerRefused, PeerUnavailable
from covey.client.peers.identity import Identity, Peer
from covey.client.peers.server import PeerServer, ServerLimits


def identity_in(folder, address):
    with StateFolder(folder) as state:
        return Identity.load(state, address)


class Network:
    """Alice serves, and Bob and Carol are the other members."""

    def __init__(self, folder, limits):
        self.alice, self.bob, self.carol = members = [
            identity_in(folder / name, name) for name in ("alice", "bob", "carol")
        ]
        self.registered = {one.address: Peer(one.address, "", one.fingerprint) for one in members}
        self.server = PeerServer(self.alice, self.registered.get, limits=limits)
        self.endpoint = ("127.0.0.1", self.server.port)
        self.peer = replace(self.registered["alice"], endpoint=f"127.0.0.1:{self.server.port}")
        self.heard = []
        self.server.route("echo", self.echo, 1 << 22)

    def echo(self, caller, body):
        self.heard.append(caller)
        return body

    def ask(self, caller, name="echo", body=b"hello", limit=1 << 22, **options):
        return request(caller, self.peer, name, body, limit, **options)


@pytest.fixture
def limits():
    return ServerLimits()


@pytest.fixture
def network(tmp_path, limits):
    network = Network(tmp_path, limits)
    with network.server:
        yield network


@pytest.mark.parametrize("size", [0, 5, 1 << 22])
def test_a_handler_gets_the_body_and_the_callers_address(network, size):
    body = os.urandom(size)
    assert network.ask(network.bob, body=body) == body
    assert network.heard == ["bob"]


def test_an_identity_survives_a_restart(network, tmp_path):
    assert identity_in(tmp_path / "bob", "bob").fingerprint == network.bob.fingerprint


@pytest.mark.parametrize("claimed", ["stranger", "bob"])
def test_a_certificate_that_no_member_registered_is_refused(network, tmp_path, claimed):
    with pytest.raises(PeerRefused, match="not one that a member registered"):
        network.ask(identity_in(tmp_path / "other", claimed))
    assert network.heard == []


def test_a_removed_member_is_refused(network):
    network.ask(network.bob)
    del network.registered["bob"]
    with pytest.raises(PeerRefused):
        network.ask(network.bob)


def test_a_caller_without_a_certificate_is_refused(network):
    anonymous = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    anonymous.check_hostname, anonymous.verify_mode = False, ssl.CERT_NONE
    with pytest.raises(PeerUnavailable):
        network.ask(replace(network.bob, client_context=anonymous))
    assert network.heard == []


def test_nothing_is_sent_to_a_server_with_another_certificate(network):
    network.peer = replace(network.peer, fingerprint=network.carol.fingerprint)
    with pytest.raises(PeerRefused, match="not the one that it registered"):
        network.ask(network.bob)
    assert network.heard == []


def test_a_member_cannot_divert_requests_by_copying_a_registration(network):
    network.peer = replace(network.peer, address="carol")
    with pytest.raises(PeerRefused, match="another member's"):
        network.ask(network.bob)
    assert network.heard == []


def test_sizes_are_bounded_both_ways(network):
    with pytest.raises(PeerRefused, match="request of 4194305 bytes"):
        network.ask(network.bob, body=bytes((1 << 22) + 1))
    assert network.heard == []
    with pytest.raises(PeerRefused, match="over the limit of 4"):
        network.ask(network.bob, limit=4)


@pytest.mark.parametrize(
    ("raised", "seen", "text"),
    [
        (PeerRefused("no\x1b[2J\n"), PeerRefused, r"no\?\[2J\?$"),
        (PeerUnavailable("later"), PeerUnavailable, "later$"),
        (ValueError("a secret"), PeerUnavailable, "failed at the other end$"),
    ],
)
def test_a_handlers_failure_reaches_the_caller_as_harmless_text(network, raised, seen, text):
    def fail(*_):
        raise raised

    network.server.route("fail", fail, 10)
    with pytest.raises(seen, match=text):
        network.ask(network.bob, "fail")


def test_a_route_that_is_not_there_yet_is_worth_asking_again(network):
    with pytest.raises(PeerUnavailable, match="not being served"):
        network.ask(network.bob, "round-2")


@pytest.mark.parametrize("limits", [ServerLimits(connections_per_member=1)])
def test_a_slow_member_holds_up_nobody_but_itself(network):
    entered, release = threading.Event(), threading.Event()
    network.server.route("slow", lambda *_: entered.set() or (release.wait(60) and b"done"), 10)
    with ThreadPoolExecutor() as pool, socket.create_connection(network.endpoint):
        slow = pool.submit(network.ask, network.bob, "slow")
        assert entered.wait(60)
        assert network.ask(network.carol) == b"hello"
        with pytest.raises(PeerUnavailable, match="too many connections"):
            network.ask(network.bob)
        release.set()
        assert slow.result() == b"done"


def test_a_caller_gives_up_on_a_slow_server(network):
    release = threading.Event()
    network.server.route("slow", lambda *_: release.wait(60) and b"", 10)
    with pytest.raises(PeerUnavailable, match="timed out"):
        network.ask(network.bob, "slow", timeout=0.2)
    release.set()


@pytest.mark.parametrize("limits", [ServerLimits(greeting_seconds=0.2)])
def test_a_silent_connection_is_closed(network):
    with socket.create_connection(network.endpoint, timeout=60) as silent:
        assert silent.recv(1) == b""


@pytest.mark.parametrize("limits", [ServerLimits(connections_per_host=1)])
def test_one_host_gets_only_its_share_of_connections(network):
    with socket.create_connection(network.endpoint), pytest.raises(PeerUnavailable):
        network.ask(network.bob)


def test_endpoints():
    assert host_and_port("[::1]:7000") == ("::1", 7000)
    for text in ["", "host", ":7000", "host:70000", "host:7000/path", "a..b:1", "http://host:1"]:
        with pytest.raises(InvalidEndpoint, match="HOST:PORT"):
            host_and_port(text)
