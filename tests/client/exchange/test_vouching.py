"""When a party vouches for a batch, and what it shows of the pool, without a chain."""

from concurrent.futures import Future
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest

from covey.client.base import background
from covey.client.data.examples import RawData
from covey.client.data.schema import fit_schema
from covey.client.exchange import party
from covey.client.exchange.delivery import COURIER, Callers, Inbox
from covey.client.exchange.plan import Plan
from covey.client.exchange.records import PostedBatch, Stage
from covey.client.federation.architecture import without_scales
from covey.prover.layers.average_pool import AveragePool
from covey.prover.layers.linear import Linear
from covey.prover.layers.max_pool import MaxPool
from covey.prover.layers.window import Window
from covey.prover.network.architecture import Architecture


@pytest.mark.parametrize(("seconds_left", "vouches"), [(1700, True), (900, True), (899, False)])
def test_a_slow_prover_vouches_only_for_a_batch_that_came_in_time(
    monkeypatch, seconds_left, vouches
):
    me, job, left = party.Party(*(MagicMock() for _ in range(9))), Future(), [seconds_left]
    me.plan.terms.durations.prove, me.plan.terms.batches = 1800, 4
    me.contract.status().stages = {me.member.address: Stage.COMMITTED}
    me.contract.prove.return_value = {"gasUsed": 1}
    me.clock.ends_within = lambda seconds, *_: left[0] < seconds
    job.set_result((MagicMock(), b""))

    def still_proving(*_):
        left[0] -= 100
        return SimpleNamespace(not_done=left[0] > 0)

    monkeypatch.setattr(party, "in_background", lambda _: job)
    monkeypatch.setattr(background, "wait", still_proving)
    monkeypatch.setattr(party, "estimate_gas", lambda _: 1)
    me._prove(MagicMock(), None, SimpleNamespace(commitment=b"batch"))
    assert (me.contract.acknowledge.called, me.contract.prove.called) == (vouches, True)


def test_an_early_delivery_is_not_held_against_the_last_rounds_digest():
    callers = Callers(MagicMock())
    inbox = Inbox(MagicMock(), MagicMock(), MagicMock(), callers, 1)
    callers.posted = PostedBatch(b"", b"last round's", b"pin")
    assert callers(COURIER).fingerprint == b"pin"
    inbox.await_nothing()
    assert callers(COURIER) is None


@pytest.mark.parametrize("has_been_called", [True, False])
def test_a_party_that_nobody_called_in_a_round_says_so(caplog, has_been_called):
    callers, server = Callers(MagicMock()), MagicMock(has_been_called=has_been_called)
    inbox = Inbox(MagicMock(), MagicMock(), server, callers, 1)
    inbox.await_nothing()
    assert caplog.text == ""
    callers.posted = PostedBatch(b"", b"digest", b"pin")
    inbox.await_nothing()
    assert ("nor a peer has reached this party" in caplog.text) is not has_been_called


def test_a_model_that_averages_its_input_shows_no_records_value():
    halving = Window((2, 2), (2, 2))
    layers = (
        MaxPool(sources=(0,), window=halving),
        AveragePool(sources=(1,), window=halving),
        Linear(sources=(2,), neurons=2),
    )
    images = np.random.default_rng(0).normal(size=(40, 1, 4, 4))
    schema = fit_schema(RawData(images, np.array(["a", "b"] * 20), None, "scans"))
    architecture = without_scales(Architecture(schema.centred_encoding(), layers))
    card, circuit = SimpleNamespace(task=schema.task), SimpleNamespace(architecture=architecture)
    plan = Plan(None, card, circuit, b"")
    first, second = (
        plan.encoding(schema.model_copy(update={"high": (largest,)})).scales
        for largest in (5.0, 5.01)
    )
    assert first == second
    assert 5.01 <= 127 * first[0] < 6
