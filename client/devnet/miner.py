"""The only writer of a local chain. It makes one block for each transaction, and keeps time."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from covey.client.chain.connection import CLOCK
from covey.client.chain.errors import ChainError, ChainUnreachable, RpcRefused
from covey.client.chain.rpc import Rpc
from covey.client.devnet.ledger import KeptBlock, Ledger
from covey.client.devnet.screening import SEND, sender_and_nonce

_TICK_SECONDS = 2


class Miner:
    """Passes requests to the engine one at a time, so that none sees a block half made."""

    def __init__(self, engine: Rpc, ledger: Ledger | None) -> None:
        self.failure: ChainError | None = None
        self._engine, self._ledger = engine, ledger
        self._lock = threading.Lock()
        self._now = time.time
        if ledger is not None:
            self._replay(ledger)
        self.latest = self._read_latest()

    def head(self) -> dict[str, Any]:
        """The latest block with the time now, by which members see a deadline pass."""
        if self.failure is not None:
            raise self.failure
        latest = self.latest
        mined = int(latest["timestamp"], 16)
        ticks = max(int(self._now()) - mined, 0) // _TICK_SECONDS
        return latest | {CLOCK: hex(mined + ticks * _TICK_SECONDS)}

    def ask(self, method: str, params: Sequence[Any]) -> Any:
        with self._turn():
            # A restart replays every block, so an empty one is made only where the time counts.
            if method == "eth_estimateGas" and self.head()[CLOCK] != self.latest["timestamp"]:
                self._mine(None)
            return self._send(params) if method == SEND else self._engine.relay(method, params)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with self._lock:
            if self.failure is not None:
                raise self.failure
            yield

    def _send(self, params: Sequence[Any]) -> Any:
        # Any other nonce would wait in the engine, and Ganache would run nonce 0 twice.
        sender, nonce = sender_and_nonce(params)
        expected = int(self._engine.ask("eth_getTransactionCount", sender, "latest"), 16)
        if nonce != expected:
            side = "low" if nonce < expected else "high"
            raise RpcRefused(SEND, {"message": f"nonce too {side}: the next is {expected}"})
        try:
            digest = self._engine.relay(SEND, params)
        except ChainUnreachable as error:
            raise self._stop(error) from error
        self._mine(params[0], digest)
        # Both engines accept some transactions that they then drop.
        if not self.latest["transactions"]:
            cause = "the transaction cannot be mined; check its chain ID, gas and fees"
            raise RpcRefused(SEND, {"message": cause})
        return digest

    def _mine(self, transaction: str | None, digest: str | None = None) -> None:
        """Make a block and then keep it, so that what kills the engine is never replayed."""
        timestamp = max(int(self._now()), int(self.latest["timestamp"], 16))
        try:
            self._engine.ask("evm_mine", timestamp)
            block = self._read_latest()
            if block["transactions"] not in ([], [digest]):
                raise ChainError("the engine mined a transaction out of turn")
            if self._ledger is not None:
                mined = transaction if block["transactions"] else None
                self._ledger.append(KeptBlock(block["hash"], timestamp, mined))
        except (ChainError, OSError) as error:
            raise self._stop(error) from error
        self.latest = block

    def _stop(self, cause: Exception) -> ChainError:
        """Refuse all further requests, since the engine and the ledger may disagree."""
        self.failure = ChainUnreachable(f"the local chain has stopped: {cause}")
        return self.failure

    def _replay(self, ledger: Ledger) -> None:
        block = None
        for block in ledger.read():
            if block.transaction is not None:
                self._engine.ask(SEND, block.transaction)
            self._engine.ask("evm_mine", block.timestamp)
        # The last hash covers all the others.
        if block is not None and self._read_latest()["hash"] != block.hash:
            raise ChainError(
                "the chain's history gives other blocks than it did before; "
                "run it with the engine version that made it"
            )

    def _read_latest(self) -> dict[str, Any]:
        return dict(self._engine.ask("eth_getBlockByNumber", "latest", False))
