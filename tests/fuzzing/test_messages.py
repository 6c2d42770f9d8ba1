"""Every mutation of what another member sends or publishes is read, or refused with its cause."""

import asyncio
import io
import json
from types import SimpleNamespace

import pytest
from aiohttp import WSMsgType
from eth_account import Account
from torch import nn

from covey.client.base.settings import parse_section
from covey.client.data.schema import Schema
from covey.client.peers.endpoint import host_and_port
from covey.client.peers.errors import PeerError
from covey.client.peers.meeting_point import MeetingPoint
from covey.client.peers.meeting_wire import Greeting
from covey.client.peers.wire import ReplyCode, Wire
from covey.client.project.manifest import Manifest, PublicManifest
from covey.client.relay.course import Course
from covey.client.relay.updates import UpdateLayout
from covey.client.training.weights import dump_weights, load_weights
from covey.client.version_1.federation import Version1Manifest
from covey.coalition.serving import Quota
from covey.coalition.transfer.neurons import TransferTerms, receive_neurons, send_neurons
from covey.coalition.transfer.oblivious import Choice, make_request, random_secret
from tests.coalition.models import rows_of
from tests.coalition.test_transfer import CONTEXT, Exchange
from tests.fuzzing.harness import fuzz
from tests.fuzzing.mutations import either, of_bytes, of_json, of_safetensors_header
from tests.prover.networks import perceptron

TERMS = TransferTerms(CONTEXT, b"session", [Quota(range(4), 2)])


def wire_over(stream):
    def ignore(*_):
        pass

    socket = SimpleNamespace(
        family=None, recv=stream.read, send=stream.write, setsockopt=ignore, settimeout=ignore
    )
    return Wire(socket, 600)


@pytest.mark.parametrize("status", ReplyCode)
def test_the_wire(status):
    sent = io.BytesIO()
    wire_over(sent).send_header("relay/model", 32)
    wire_over(sent).send_answer(status, b"a body, or why not")

    def read(data):
        wire = wire_over(io.BytesIO(data))
        assert wire.receive_header()[0].isprintable()
        try:
            assert len(wire.receive_answer(100)) <= 100
        except PeerError:
            if data != sent.getvalue():
                raise

    # Both ends take a closed connection for a peer that is away.
    fuzz(read, sent.getvalue(), of_bytes, 300, refusals=(PeerError, ConnectionResetError))


@pytest.fixture(scope="module")
def exchange(srs):
    return Exchange(srs, perceptron(3, 2, 2), 8)


def test_requests_for_neurons(exchange):
    request = make_request(TERMS.session, Choice.of([0, 3]))
    fuzz(
        lambda data: send_neurons(exchange.offer, TERMS, random_secret(), data),
        request,
        of_bytes,
        100,
    )


def test_no_answer_yields_a_wrong_neuron(exchange, srs):
    choice, rows = Choice.of([0, 3]), rows_of(exchange.model)
    request = make_request(TERMS.session, choice)
    answer = send_neurons(exchange.offer, TERMS, random_secret(), request)

    def read(data):
        found = receive_neurons(srs, exchange.cut, TERMS, exchange.opening.commitment, choice, data)
        assert all(row.tolist() == rows[neuron] for neuron, row in found.items())

    fuzz(read, answer, of_bytes, 100)


def test_the_relays_weights():
    module = nn.Linear(2, 2)
    mutate = either(of_bytes, of_safetensors_header)
    fuzz(lambda data: load_weights(module, data), dump_weights(module), mutate, 400)


def test_manifests():
    scaling = {"offset": (0, 1), "scale": (1, 2), "low": (-3, -3), "high": (3, 3)}
    schema = Schema(classes=("a", "b"), features=("x", "y"), shape=(2,), **scaling)
    good = Manifest(protocol="relay", data=schema, terms={"rounds": 3})
    mutate = either(of_bytes, of_json, of_json)
    fuzz(PublicManifest.decode, good.encode(), mutate, 100)

    def read_whole(data):
        parse_section(Manifest, json.loads(data), "federation.json").data.centred_encoding()

    fuzz(read_whole, good.model_dump_json().encode(), of_json, 400)
    old = Version1Manifest(version=1, protocol="relay", data=schema, initial_weights="0" * 64)
    fuzz(Version1Manifest.decode, old.model_dump_json().encode(), mutate, 50)


def test_the_relays_course():
    layout = UpdateLayout(nn.Linear(2, 2))
    mutate = either(of_bytes, of_safetensors_header)
    fuzz(lambda data: Course.load(layout, data).start, Course.first(layout).dump(), mutate, 100)


def test_endpoints():
    fuzz(lambda data: host_and_port(data.decode(errors="replace")), b"[::1]:80", of_bytes, 100)


def test_no_changed_greeting_visits_as_another_member(monkeypatch):
    key, contract, challenge = Account.from_key(b"\1" * 32), "0x" + "ab" * 20, bytes(32)
    monkeypatch.setattr("secrets.token_bytes", bytes)

    async def ignore(*_, **__):
        pass

    def read(data):
        async def receive():
            return SimpleNamespace(type=WSMsgType.BINARY, data=data)

        socket = SimpleNamespace(send_bytes=ignore, receive=receive, close=ignore)
        if (visit := asyncio.run(MeetingPoint(lambda _, key: key)._greet(socket))) is None:
            raise PeerError("not admitted")
        assert visit.member == (contract, key.address)

    def of_a_digit(rng, data):
        at = rng.choice([rng.randrange(len(data)), len(data) - 3, len(data) - 4])
        return data[:at] + rng.choice("01289cfF").encode() + data[at + 1 :]

    good = Greeting.sign(key, contract, challenge, True).model_dump_json().encode()
    fuzz(read, good, either(of_bytes, of_json, of_a_digit), 40)
