from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from eth_account import Account

from covey.client.base.state import StateFolder
from covey.client.peers.identity import Identity, Peer
from covey.client.peers.server import PeerServer
from covey.client.relay.store import ROUTE, ModelStore, file_name
from covey.client.training.weights import weights_hash

WEIGHTS = b"the weights" * 100
DIGEST = weights_hash(WEIGHTS)


@pytest.fixture
def members(tmp_path):
    directory, made = {}, []
    with ExitStack() as stack:
        for number in range(3):
            address = Account.create().address
            state = stack.enter_context(StateFolder(tmp_path / str(number)))
            identity = Identity.load(state, address)
            server = stack.enter_context(PeerServer(identity, directory.get))
            directory[address] = Peer(address, f"127.0.0.1:{server.port}", identity.fingerprint)
            store = ModelStore(state, identity, server, lambda: directory, len(WEIGHTS))
            parts = {"address": address, "state": state, "server": server, "store": store}
            made.append(SimpleNamespace(directory=directory, **parts))
        yield made


def after(asks):
    return iter([False] * asks + [True]).__next__


@pytest.mark.parametrize(
    "answer", [None, b"other weights", bytes(10_000)], ids=["none", "wrong", "big"]
)
def test_a_withheld_wrong_or_oversized_file_comes_from_another_member(members, answer):
    reader, partner, holder = members
    if answer is not None:
        partner.server.route(ROUTE, lambda *_: answer, 32)
    assert reader.store.fetch(DIGEST, partner.address, after(3)) is None
    holder.store.put(WEIGHTS)
    assert reader.store.fetch(DIGEST, partner.address, after(3)) == WEIGHTS
    assert reader.store.get(DIGEST) == WEIGHTS


def test_a_removed_member_reads_nothing(members):
    reader, holder, _ = members
    holder.store.put(WEIGHTS)
    del reader.directory[reader.address]
    assert reader.store.fetch(DIGEST, holder.address, after(3)) is None


def test_a_damaged_copy_is_replaced(members):
    reader, holder, _ = members
    holder.store.put(WEIGHTS)
    reader.state.write(file_name(DIGEST), b"damaged")
    assert reader.store.fetch(DIGEST, holder.address, after(3)) == WEIGHTS


def test_keeps_only_what_is_named(members):
    store = members[0].store
    old = store.put(b"old")
    store.keep_only([store.put(WEIGHTS)])
    assert (store.get(old), store.get(DIGEST)) == (None, WEIGHTS)
