import json
import socket
import ssl
import subprocess
import sys
import time
from contextlib import contextmanager

import psutil
import pytest
import requests
import rlp
from eth_account import Account

from covey.client.base.state import StateError
from covey.client.chain.connection import Chain
from covey.client.chain.errors import ChainError, ChainUnreachable, Reverted, RpcRefused
from covey.client.chain.logs import read_events
from covey.client.chain.transactions import Sender
from covey.client.devnet import gateway
from covey.client.devnet.chain import LocalChain
from covey.client.peers import http_host
from covey.client.peers.endpoint import CannotListen
from covey.prover.limits import MAX_TRANSACTION_GAS
from tests.client.federations import skip_time
from tests.fuzzing.harness import little_time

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
        with pytest.raises(RpcRefused, match="offers nothing"):
            chain.rpc.ask("eth_sendRawTransaction", signed_transfer(chain, gasPrice=0))
        dropped = signed_transfer(chain, **{"chainId" if engine == "anvil" else "gasPrice": 5})
        with pytest.raises(RpcRefused, match="cannot be mined"):
            chain.rpc.ask("eth_sendRawTransaction", dropped)
        assert dropped not in (tmp_path / "blocks.jsonl").read_text()
        with pytest.raises(RpcRefused):  # Both engines repeat these words of Geth's.
            chain.rpc.ask("eth_call", {"data": "request timed out"})
        sender = Sender(chain, OWNER)
        tally = sender.deploy("tally", tally_artifact)
        with pytest.raises(Reverted, match="TooMuch"):
            sender.send("refused", tally.functions.add(101), gas=100_000)
        sender.send("add", tally.functions.add(5))
        events, head = read_events(chain, tally), chain.head()
    with (tmp_path / "blocks.jsonl").open("a") as ledger:
        ledger.write('{"hash": "0x12')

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
    first, last = ledger.read_text().splitlines(keepends=True)
    ledger.write_text(first + json.dumps(json.loads(last) | {"transaction": None}) + "\n")
    with pytest.raises(ChainError, match="other blocks"):
        LocalChain("anvil", folder=tmp_path).__enter__()
    ledger.write_text("damaged\n")
    with pytest.raises(StateError, match="line 1"):
        LocalChain("anvil", folder=tmp_path).__enter__()


def test_an_idle_chain_reaches_its_deadlines(local):
    chain = Chain(local.url)
    deadline = chain.head().timestamp + 1
    assert chain.wait_until(lambda: chain.head().timestamp > deadline)
    skip_time(local, 3600)
    assert chain.head().timestamp > deadline + 3600


def test_a_watched_month_adds_no_block_and_the_next_action_meets_its_time(tmp_path):
    with LocalChain("anvil", fund=[OWNER.address], folder=tmp_path) as local:
        chain = Chain(local.url, confirmations=3)
        start = chain.head()
        for _ in range(30 * 24):
            now = local._miner._now() + 3600
            local._miner._now = lambda now=now: now
            head = chain.head()
        assert head.number == start.number
        assert head.timestamp > start.timestamp + 29 * 86_400
        receipt = Sender(chain, OWNER).pay("late", OWNER.address, 1)
        assert receipt["blockNumber"] == start.number + 2
        assert chain.block(start.number + 1).timestamp >= head.timestamp
    assert len((tmp_path / "blocks.jsonl").read_text().splitlines()) == start.number + 2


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
        ('{"method": "eth_call", "params": [{"gas": "0xffffffffff"}]}', "up to 0x3938700 gas"),
        ('{"method": "eth_call", "params": [{"gasLimit": 1e15}]}', "up to 0x3938700 gas"),
        ('{"method": "eth_estimateGas", "params": [{"gas": "0x3938701"}]}', "up to 0x3938700"),
    ],
    ids=range(10),
)
def test_malformed_requests_are_refused_by_name(local, body, cause):
    reply = requests.post(local.url, body, headers={"Content-Type": "application/json"})
    assert cause in reply.json()["error"]["message"]


def test_size_type_and_rate_are_bounded(local, monkeypatch):
    assert requests.post(local.url, json="x" * gateway.MAX_BODY).status_code == 413
    assert requests.post(local.url, "{}").status_code == 415
    monkeypatch.setattr(gateway, "MAX_CALLS_PER_SECOND", 3)
    assert requests.post(local.url, json=[BLOCK_NUMBER] * 4).status_code == 429


@pytest.mark.parametrize("kind", [b"", b"\2"], ids=["legacy", "typed"])
def test_a_transaction_of_endless_lists_is_refused_at_once(local, kind):
    fields = rlp.codec.length_prefix(500_000, 0xC0) + b"\1" * 500_000
    nested = rlp.codec.length_prefix(len(fields), 0xC0) + fields
    for raw in (fields, nested):
        with little_time("the list", 2), pytest.raises(RpcRefused, match="not a signed"):
            Chain(local.url).rpc.ask("eth_sendRawTransaction", f"0x{(kind + raw).hex()}")


def test_a_batch_shares_one_limit_on_its_answers(local, monkeypatch):
    monkeypatch.setattr(gateway, "MAX_ANSWER", 80)
    first, second = requests.post(local.url, json=[BLOCK_NUMBER] * 2).json()
    assert "result" in first
    assert "over 80 bytes" in second["error"]["message"]


def test_only_a_failed_write_stops_the_chain_and_no_restart_repeats_it(tmp_path, monkeypatch):
    with LocalChain("anvil", [OWNER.address], folder=tmp_path) as local:
        chain, engine = Chain(local.url, patience=0), local._miner._engine
        post = engine._post

        def failing(body, can_shrink):
            if json.loads(body)["method"] in ("eth_getCode", "evm_mine"):
                raise ChainUnreachable("the engine hung up")
            return post(body, can_shrink)

        transfer = signed_transfer(chain)
        monkeypatch.setattr(engine, "_post", failing)
        with pytest.raises(ChainUnreachable):
            chain.rpc.ask("eth_getCode", OWNER.address, "latest")
        assert chain.web3.eth.get_transaction_count(OWNER.address) == 0
        with pytest.raises(ChainUnreachable):
            chain.rpc.ask("eth_sendRawTransaction", transfer)
        with pytest.raises(ChainUnreachable, match="has stopped"):
            local.run_forever()
    assert transfer not in (tmp_path / "blocks.jsonl").read_text()


def test_anvil_caps_a_transactions_gas_as_its_newest_fork_does(local):
    chain = Chain(local.url)
    chain.rpc.ask("eth_sendRawTransaction", signed_transfer(chain, gas=MAX_TRANSACTION_GAS))
    with pytest.raises(RpcRefused, match="gas too high"):
        chain.rpc.ask("eth_sendRawTransaction", signed_transfer(chain, gas=MAX_TRANSACTION_GAS + 1))


def test_a_taken_port_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(CannotListen):
        LocalChain(port=taken.getsockname()[1]).__enter__()


@pytest.mark.parametrize(
    "limit", ["MAX_CONNECTIONS", "MAX_CONNECTIONS_PER_HOST", "PATIENCE_SECONDS"]
)
def test_surplus_and_silent_connections_are_closed(local, monkeypatch, limit):
    monkeypatch.setattr(http_host, limit, 0)
    with socket.create_connection(("127.0.0.1", local.port), timeout=20) as connection:
        assert connection.recv(1) == b""


def test_connections_count_before_their_tls_handshake(monkeypatch):
    monkeypatch.setattr(http_host, "MAX_CONNECTIONS_PER_HOST", 1)
    with (
        LocalChain(tls=ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)) as local,
        socket.create_connection(("127.0.0.1", local.port)),
        socket.create_connection(("127.0.0.1", local.port), timeout=20) as second,
    ):
        assert second.recv(1) == b""


def test_a_client_that_never_reads_its_answer_is_cut_off(local, monkeypatch):
    monkeypatch.setattr(http_host, "PATIENCE_SECONDS", 0.2)
    monkeypatch.setattr(gateway, "_SLOWEST_BYTES_PER_SECOND", 10**12)
    zeros = {"method": "eth_call", "params": [{"data": "0x620f00006000fd"}]}  # reverts with 1 MB
    body = json.dumps([zeros] * 4)
    head = f"Host: x\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    with socket.create_connection(("127.0.0.1", local.port), timeout=20) as connection:
        connection.sendall(f"POST / HTTP/1.1\r\n{head}\r\n\r\n{body}".encode())
        assert connection.recv(15) == b"HTTP/1.1 200 OK"
        own, deadline = connection.getsockname(), time.monotonic() + 20
        while any(found.pid and found.raddr == own for found in psutil.net_connections()):
            assert time.monotonic() < deadline
            time.sleep(0.05)
