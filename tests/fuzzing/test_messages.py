"""Every mutation of what another member sends or publishes is read, or refused with its cause."""

import io
import json
from types import SimpleNamespace

import pytest
from torch import nn

from covey.client.base.settings import parse_section
from covey.client.data.schema import Schema
from covey.client.peers.errors import PeerError
from covey.client.peers.wire import ReplyCode, Wire
from covey.client.project.manifest import Manifest, PublicManifest
from covey.client.training.weights import dump_weights, load_weights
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
