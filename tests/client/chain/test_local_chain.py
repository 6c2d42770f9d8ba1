import socket
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest
import requests
from eth_account import Account

from covey.client.chain.connection import Chain
from covey.client.chain.errors import ChainError, Reverted, RpcRefused
from covey.client.chain.local import gateway
from covey.client.chain.local.chain import LocalChain
from covey.client.chain.logs import read_events
from covey.client.chain.transactions import Sender
from covey.client.peers.endpoint import CannotListen
from covey.client.state import StateError
from covey.prover.limits import MAX_TRANSACTION_GAS

OWNER = Account.create()
BLOCK_NUMBER = {"jsonrpc": "2.0", "id": 1, "method": "eth_blockNumber"}


@pytest.fixture(scope="module")
def local():
    with LocalChain("anvil", fund=[OWNER.address]) as local:
        yield local


@contextmanager
def chain_command(engine, folder):
    """`covey chain`, ended by SIGKILL, which must take the engine with it."""
    options = ["--engine", engine, "--state", folder, "--listen", "127.0.0.1:0"]
    command = [sys.executable, "-m", "covey.client.cli", "chain", *options, "--fund", OWNER.address]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().split()[-1]
            descendants = psutil.Process(process.pid).children(recursive=True)
            yield Chain(url)
        finally:
            process.kill()
    _, survivors = psutil.wait_procs(descendants, timeout=30)
    assert descendants
    assert all(survivor.status() == psutil.STATUS_ZOMBIE for survivor in survivors)


def signed_transfer(chain, **changes):
    nonce = chain.web3.eth.get_transaction_count(OWNER.address)
    fields = {"to": OWNER.address, "gas": 21_000, "gasPrice": 10**10, "nonce": nonce}
    signed = OWNER.sign_transaction({**fields, "chainId": chain.chain_id, **changes})
    return signed.raw_transaction.to_0x_hex()


@pytest.mark.parametrize("engine", ["anvil", "ganache"])
def test_a_killed_chain_keeps_every_block_and_log(engine, tmp_path, tally_artifact):
    with chain_command(engine, tmp_path) as chain:
        first = signed_transfer(chain)
        chain.rpc.ask("eth_sendRawTransaction", first)
        with pytest.raises(RpcRefused, match="nonce too low"):
            chain.rpc.ask("eth_sendRawTransaction", first)
        sender = Sender(chain, OWNER)
        tally = sender.deploy("tally", tally_artifact)
        with pytest.raises(Reverted, match="TooMuch"):
            sender.send("refused", tally.functions.add(101), gas=100_000)
        sender.send("add", tally.functions.add(5))
        events, head = read_events(chain, tally), chain.head()
    with (tmp_path / "blocks.jsonl").open("a") as ledger:
        ledger.write('{"parent": "0x12')

    with chain_command(engine, tmp_path) as chain:
        tally = chain.contract(tally_artifact, tally.address)
        assert chain.holds(head)
        assert read_events(chain, tally) == events
        Sender(chain, OWNER).send("more", tally.functions.add(2))
        assert chain.call(tally.functions.total()) == 7


def test_a_kept_chain_refuses_another_engine_and_a_changed_history(tmp_path):
    with LocalChain("anvil", [OWNER.address, Account.create().address], folder=tmp_path):
        pass
    with pytest.raises(ChainError, match="runs on anvil"):
        LocalChain("ganache", folder=tmp_path).__enter__()
    ledger = tmp_path / "blocks.jsonl"
    _, second = ledger.read_text().splitlines(keepends=True)
    ledger.write_text(second)
    with pytest.raises(ChainError, match="other blocks"):
        LocalChain("anvil", folder=tmp_path).__enter__()
    ledger.write_text("damaged\n")
    with pytest.raises(StateError, match="line 1"):
        LocalChain("anvil", folder=tmp_path).__enter__()


def test_an_idle_chain_reaches_its_deadlines(local):
    chain = Chain(local.url)
    deadline = chain.head().timestamp + 1
    assert chain.wait_until(lambda: False, deadline) is None
    assert chain.head().timestamp > deadline
    local.skip_time(3600)
    assert chain.head().timestamp > deadline + 3600


@pytest.mark.parametrize(
    "method",
    [
        "anvil_setStorageAt",
        "anvil_impersonateAccount",
        "evm_setAccountBalance",
        "evm_mine",
        "evm_revert",
        "debug_traceTransaction",
        "personal_unlockAccount",
        "eth_accounts",
        "eth_sendTransaction",
        "eth_sendUnsignedTransaction",
    ],
)
def test_administrative_methods_are_refused_alone_and_in_batches(local, method):
    call = {"jsonrpc": "2.0", "id": 2, "method": method}
    assert requests.post(local.url, json=call).json()["error"]["code"] == -32601
    allowed, refused = requests.post(local.url, json=[BLOCK_NUMBER, call]).json()
    assert "result" in allowed
    assert refused["error"]["code"] == -32601


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("[" * 100_000, "not JSON"),
        ("[]", "a batch holds"),
        (f"[{','.join(['1'] * (gateway.MAX_BATCH + 1))}]", "a batch holds"),
        ('{"method": 5}', "not a JSON-RPC call"),
        ('{"method": "eth_call", "params": [{}, "latest", {}]}', "too many parameters"),
        ('{"method": "eth_sendRawTransaction", "params": ["0x02"]}', "not a signed transaction"),
        ('{"method": "eth_sendRawTransaction"}', "not a signed transaction"),
    ],
    ids=range(7),
)
def test_malformed_requests_are_refused_by_name(local, body, cause):
    reply = requests.post(local.url, body, headers={"Content-Type": "application/json"})
    assert cause in reply.json()["error"]["message"]


def test_size_type_and_rate_are_bounded(local, monkeypatch):
    assert requests.post(local.url, json="x" * gateway.MAX_BODY).status_code == 413
    assert requests.post(local.url, "{}").status_code == 415
    monkeypatch.setattr(gateway, "MAX_CALLS_PER_SECOND", 3)
    assert requests.post(local.url, json=[BLOCK_NUMBER] * 4).status_code == 429


def test_anvil_caps_a_transactions_gas_as_its_newest_fork_does(local):
    chain = Chain(local.url)
    chain.rpc.ask("eth_sendRawTransaction", signed_transfer(chain, gas=MAX_TRANSACTION_GAS))
    with pytest.raises(RpcRefused, match="gas too high"):
        chain.rpc.ask("eth_sendRawTransaction", signed_transfer(chain, gas=MAX_TRANSACTION_GAS + 1))


def test_a_taken_port_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(CannotListen):
        LocalChain(port=taken.getsockname()[1]).__enter__()


@pytest.mark.parametrize(
    "limit", ["MAX_CONNECTIONS", "MAX_CONNECTIONS_PER_HOST", "_PATIENCE_SECONDS"]
)
def test_surplus_and_silent_connections_are_closed(local, monkeypatch, limit):
    monkeypatch.setattr(gateway, limit, 0)
    with socket.create_connection(("127.0.0.1", local.port), timeout=20) as connection:
        assert connection.recv(1) == b""
