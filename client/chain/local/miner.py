"""The only writer of a local chain. It makes one block for each transaction, and keeps time."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import rlp  # type: ignore[import-untyped]
from eth_account import Account
from hexbytes import HexBytes

from covey.client.chain.errors import ChainError, ChainUnreachable, RpcRefused
from covey.client.chain.local.ledger import BlockInputs, Ledger
from covey.client.chain.rpc import Rpc

_SEND = "eth_sendRawTransaction"
_FIRST_RLP_LIST_BYTE = 0xC0


class Miner:
    """Requests reach the engine one at a time, so none sees a block half made."""

    def __init__(self, engine: Rpc, ledger: Ledger | None, idle_seconds: float) -> None:
        self.failure: ChainError | None = None
        self._engine, self._ledger, self._idle_seconds = engine, ledger, idle_seconds
        self._lock = threading.Lock()
        self._skipped = 0
        if ledger is not None:
            self._replay(ledger)
        self.latest = self._read_latest()

    def is_idle(self) -> bool:
        return self._now() - int(self.latest["timestamp"], 16) >= self._idle_seconds

    def keep_time(self) -> None:
        with self._turn():
            if self.is_idle():
                self._mine(None)

    def skip_time(self, seconds: int) -> None:
        with self._turn():
            self._skipped += seconds
            self._mine(None)

    def ask(self, method: str, params: Sequence[Any]) -> Any:
        with self._turn():
            if method != _SEND:
                return self._engine.relay(method, params)
            self._check_nonce(params)
            digest = self._engine.relay(_SEND, params)
            self._mine(params[0])
            return digest

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Once the engine and the ledger may disagree, only a restart may go on."""
        with self._lock:
            if self.failure is None:
                try:
                    yield
                    return
                except (ChainUnreachable, OSError) as error:
                    self.failure = ChainUnreachable(f"the local chain has stopped: {error}")
            raise self.failure

    def _check_nonce(self, params: Sequence[Any]) -> None:
        """Leaves nothing queued in the engine, and stops Ganache from running nonce 0 twice."""
        try:
            raw = bytes(HexBytes(params[0]))
            sender = Account.recover_transaction(raw)
            legacy = raw[0] >= _FIRST_RLP_LIST_BYTE
            nonce = int.from_bytes(rlp.decode(raw)[0] if legacy else rlp.decode(raw[1:])[1])
        except Exception as error:  # The decoders share no narrower base class.
            raise RpcRefused(_SEND, {"message": "not a signed transaction"}) from error
        expected = int(self._engine.ask("eth_getTransactionCount", sender, "latest"), 16)
        if nonce != expected:
            side = "low" if nonce < expected else "high"
            raise RpcRefused(_SEND, {"message": f"nonce too {side}: the next is {expected}"})

    def _mine(self, transaction: str | None) -> None:
        timestamp = max(int(self._now()), int(self.latest["timestamp"], 16))
        if self._ledger is not None:
            self._ledger.append(BlockInputs(self.latest["hash"], timestamp, transaction))
        self._engine.ask("evm_mine", timestamp)
        self.latest = self._read_latest()

    def _replay(self, ledger: Ledger) -> None:
        for block in ledger.read():
            if block.transaction is not None:
                if self._read_latest()["hash"] != block.parent:
                    raise ChainError(
                        "the chain's history gives other blocks than it did before; "
                        "run it with the engine version that made it"
                    )
                self._engine.ask(_SEND, block.transaction)
            self._engine.ask("evm_mine", block.timestamp)

    def _read_latest(self) -> dict[str, Any]:
        return dict(self._engine.ask("eth_getBlockByNumber", "latest", False))

    def _now(self) -> float:
        return time.time() + self._skipped
