"""Mutations of what a node answers, and of what strangers ask a local chain's gateway."""

import asyncio
import json
from contextlib import closing
from types import SimpleNamespace

import pytest
from eth_abi import encode
from eth_account import Account
from eth_utils import keccak

from covey.client.chain.connection import Chain
from covey.client.chain.errors import Reverted, RpcRefused
from covey.client.devnet.gateway import Gateway
from covey.client.devnet.screening import SEND, sender_and_nonce
from tests.fuzzing.harness import fuzz
from tests.fuzzing.mutations import either, of_bytes, of_json

KEY = Account.from_key(b"\1" * 32)
REVERT = keccak(b"Error(string)")[:4] + encode(["string"], ["no"])
ANSWERS = {
    "eth_chainId": {"result": "0x5"},
    "web3_clientVersion": {"result": "Geth/v1.14"},
    "eth_getBlockByNumber": {"result": {"number": "0x9", "hash": "0x12", "timestamp": "0x7"}},
    "eth_call": {"error": {"code": 3, "message": "execution reverted", "data": REVERT.hex()}},
}


def signed(**fees):
    fields = {"to": KEY.address, "nonce": 3, "gas": 21_000, "chainId": 5, **fees}
    return bytes(KEY.sign_transaction(fields).raw_transaction)


@pytest.mark.parametrize("method", ANSWERS)
def test_a_nodes_answers(monkeypatch, method):
    answers = {name: json.dumps(answer).encode() for name, answer in ANSWERS.items()}

    def post(_session, _url, body, **_):
        return SimpleNamespace(status_code=200, content=answers[json.loads(body)["method"]])

    def read(data):
        answers[method] = data
        chain = Chain("http://127.0.0.1:1", patience=0)
        chain.head()
        try:
            chain.rpc.ask("eth_call")
        except Reverted:
            if data != good:
                raise

    monkeypatch.setattr("requests.Session.post", post)
    monkeypatch.setattr("covey.client.chain.connection.shipped_artifacts", list)
    fuzz(read, good := answers[method], either(of_bytes, of_json, of_json), 15)


def test_the_gateway_answers_any_body_in_json_and_passes_on_only_what_it_offers():
    def ask(method, params):
        assert method.startswith("eth_")
        assert len(params) <= 3
        return sender_and_nonce(params) if method == SEND else "0x"

    async def gateway():
        return Gateway(SimpleNamespace(ask=ask, latest={"number": "0x1"}, head=dict), None)

    def read(body):
        answer = json.loads(loop.run_until_complete(made._answer_body(None, body)))
        made._calls.clear()
        for one in answer if isinstance(answer, list) else [answer]:
            if "error" in one:
                raise RpcRefused("a call", one["error"])

    calls = [
        {"id": 1, "method": "eth_call", "params": [{"to": KEY.address, "gas": "0x10"}, "latest"]},
        {"id": 2, "method": SEND, "params": [signed(gasPrice=7).hex()]},
        {"id": 3, "method": "eth_getBlockByNumber", "params": ["latest", False]},
    ]
    with closing(asyncio.new_event_loop()) as loop:
        made = loop.run_until_complete(gateway())
        fuzz(read, json.dumps(calls).encode(), either(of_bytes, of_json, of_json), 30)


@pytest.mark.parametrize("fees", [{"gasPrice": 7}, {"maxFeePerGas": 7, "maxPriorityFeePerGas": 1}])
def test_signed_transactions(fees):
    fuzz(lambda data: sender_and_nonce([data.hex()]), signed(**fees), of_bytes, 20)
