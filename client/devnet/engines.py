"""The two programs that can run a local chain, and where to get them."""

import logging
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import filelock
import platformdirs

from covey.client.chain.errors import ChainError
from covey.client.chain.rpc import LOOPBACK

BLOCK_GAS_LIMIT = 60_000_000
_INSTALL_SECONDS = 600
_IN_A_CHECKOUT = Path(__file__).parents[2] / "node_modules" / ".bin"

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Engine:
    """A chain program, with options that leave it no accounts and make its blocks repeatable."""

    name: str
    package: str
    version: str
    options: Callable[[int, int, int], str]
    set_balance: str
    stop_mining: tuple[str] | tuple[str, bool]


def _anvil_options(port: int, chain_id: int, genesis_time: int) -> str:
    return (
        f"--host {LOOPBACK} --port {port} --chain-id {chain_id} --timestamp {genesis_time} "
        f"--accounts 0 --gas-limit {BLOCK_GAS_LIMIT} --enable-tx-gas-limit --order fifo "
        "--prune-history 512 --no-cors --quiet"
    )


def _ganache_options(port: int, chain_id: int, genesis_time: int) -> str:
    return (
        f"--server.host {LOOPBACK} --server.port {port} --server.ws false "
        f"--chain.chainId {chain_id} --chain.hardfork shanghai "
        f"--chain.time {datetime.fromtimestamp(genesis_time, UTC):%Y-%m-%dT%H:%M:%SZ} "
        f"--wallet.totalAccounts 0 --miner.blockGasLimit {BLOCK_GAS_LIMIT} "
        "--miner.timestampIncrement 1 --logging.quiet"
    )


ENGINES = {
    "anvil": Engine(
        "anvil",
        "@foundry-rs/anvil",
        "1.7.1",
        _anvil_options,
        "anvil_setBalance",
        ("evm_setAutomine", False),
    ),
    "ganache": Engine(
        "ganache", "ganache", "7.9.2", _ganache_options, "evm_setAccountBalance", ("miner_stop",)
    ),
}


def find_program(engine: Engine) -> Path:
    """Find the engine on PATH, in Covey's checkout or in the user's cache, or install it there.

    The current folder is not searched: a verifier may be standing in one that a prover sent.
    """
    found = shutil.which(engine.name) or shutil.which(engine.name, path=_IN_A_CHECKOUT)
    return Path(found).absolute() if found else _install(engine)


def _install(engine: Engine) -> Path:
    folder = platformdirs.user_cache_path("covey") / f"{engine.name}-{engine.version}"
    folder.mkdir(parents=True, exist_ok=True)
    finished = folder / "installed"
    with filelock.FileLock(folder / "lock"):
        if not finished.exists():
            _run_npm(engine, folder)
            finished.touch()
    return folder / "node_modules" / ".bin" / engine.name


def _run_npm(engine: Engine, folder: Path) -> None:
    npm = shutil.which("npm")
    if npm is None:
        raise ChainError(
            f"{engine.name} is not on PATH, and neither is npm, which would install it"
        )
    package = f"{engine.package}@{engine.version}"
    logger.info("Installing %s into %s.", package, folder)
    command = [npm, "install", "--ignore-scripts", "--no-audit", "--prefix", str(folder), package]
    try:
        subprocess.run(
            command, capture_output=True, text=True, timeout=_INSTALL_SECONDS, check=True
        )
    except subprocess.SubprocessError as error:
        cause = " ".join(str(getattr(error, "stderr", None) or error).split())[:400]
        raise ChainError(f"npm could not install {package}: {cause}") from error
