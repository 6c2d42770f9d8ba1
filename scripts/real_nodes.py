"""Ethereum clients that are not Covey's own engines, each making a block a second."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from eth_account.signers.local import LocalAccount

from covey.client.chain.rpc import LOOPBACK, Rpc
from covey.client.devnet.process import free_port, tethered

_BLOCK_SECONDS, _START_SECONDS = 1, 300
_CHAIN_ID, _GAS_LIMIT, _TREASURY = 424_242, 60_000_000, 10**27
_ZERO_HASH = "0x" + "00" * 32
_BLOCK_FORKS = (
    "homestead eip150 eip155 eip158 byzantium constantinople petersburg istanbul muirGlacier "
    "berlin london"
)


@contextmanager
def ethereumjs(modules: Path, folder: Path, treasury: LocalAccount) -> Iterator[str]:
    """EthereumJS at Cancun. This plays its consensus client, through the Engine API."""
    config = {f"{fork}Block": 0 for fork in _BLOCK_FORKS.split()} | {
        "chainId": _CHAIN_ID,
        "shanghaiTime": 0,
        "cancunTime": 0,
        "terminalTotalDifficulty": 0,
        "terminalTotalDifficultyPassed": True,
    }
    genesis = {
        "config": config,
        "nonce": "0x0",
        "timestamp": "0x0",
        "difficulty": "0x0",
        "gasLimit": hex(_GAS_LIMIT),
        "baseFeePerGas": hex(10**9),
        "alloc": {treasury.address: {"balance": hex(_TREASURY)}},
    }
    (folder / "genesis.json").write_text(json.dumps(genesis))
    port, engine_port = free_port(), free_port()
    options = (
        f"--gethGenesis {folder}/genesis.json --dataDir {folder}/data --sync none --discDns false "
        f"--discV4 false --extIP {LOOPBACK} --port {free_port()} --saveReceipts --rpc "
        f"--rpcAddr {LOOPBACK} --rpcPort {port} --rpcEngine --rpcEngineAddr {LOOPBACK} "
        f"--rpcEnginePort {engine_port} --rpcEngineAuth false --isSingleNode"
    )
    command = ["node", str(modules / ".bin" / "ethereumjs"), *options.split()]
    with _running(command, folder, port) as url, _building_blocks(url, engine_port):
        yield url


@contextmanager
def hardhat(modules: Path, folder: Path, treasury: LocalAccount) -> Iterator[str]:
    """Hardhat 3 at its newest fork, which prices new state by EIP-8037."""
    network = {
        "type": "edr-simulated",
        "hardfork": "amsterdam",
        "chainId": _CHAIN_ID,
        "blockGasLimit": _GAS_LIMIT,
        "transactionGasCap": False,  # Its pool would keep the cap that EIP-8037 lifts.
        "mining": {"auto": False, "interval": 1000 * _BLOCK_SECONDS},
        "accounts": [{"privateKey": f"0x{bytes(treasury.key).hex()}", "balance": str(_TREASURY)}],
        "loggingEnabled": False,
    }
    (folder / "package.json").write_text('{"type": "module"}')
    (folder / "node_modules").symlink_to(modules)
    config = json.dumps({"networks": {"node": network}})
    (folder / "hardhat.config.js").write_text(f"export default {config}")
    port = free_port()
    start = f'cd "$0" && exec node_modules/.bin/hardhat node --hostname {LOOPBACK} --port {port}'
    with _running(["/bin/sh", "-c", start, str(folder)], folder, port) as url:
        yield url


NODES = {"ethereumjs": ethereumjs, "hardhat": hardhat}


@contextmanager
def _running(command: list[str], folder: Path, port: int) -> Iterator[str]:
    url = f"http://{LOOPBACK}:{port}"
    with (folder / "log").open("ab") as log, tethered(command, log):
        with closing(Rpc(url, _START_SECONDS)) as rpc:
            rpc.ask("eth_chainId")
        yield url


@contextmanager
def _building_blocks(url: str, engine_port: int) -> Iterator[None]:
    node, engine = Rpc(url, _START_SECONDS), Rpc(f"http://{LOOPBACK}:{engine_port}", _START_SECONDS)
    done = threading.Event()

    def choose(block: str, attributes: object = None) -> str:
        heads = {f"{role}BlockHash": block for role in ("head", "safe", "finalized")}
        return str(engine.ask("engine_forkchoiceUpdatedV3", heads, attributes)["payloadId"])

    def build() -> None:
        while not done.wait(_BLOCK_SECONDS):
            parent = node.ask("eth_getBlockByNumber", "latest", False)
            attributes = {
                "timestamp": hex(max(int(time.time()), int(parent["timestamp"], 16) + 1)),
                "prevRandao": _ZERO_HASH,
                "suggestedFeeRecipient": _ZERO_HASH[:42],
                "withdrawals": [],
                "parentBeaconBlockRoot": _ZERO_HASH,
            }
            built = engine.ask("engine_getPayloadV3", choose(parent["hash"], attributes))
            engine.ask("engine_newPayloadV3", built["executionPayload"], [], _ZERO_HASH)
            choose(built["executionPayload"]["blockHash"])

    threading.Thread(target=build, daemon=True).start()
    try:
        yield
    finally:
        done.set()
