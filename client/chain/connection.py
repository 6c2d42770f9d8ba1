"""One connection to a chain: its clock, its contracts, and waiting for either."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeVar

from eth_abi.decoding import StringDecoder
from eth_utils.address import to_checksum_address
from web3 import Web3
from web3.contract.contract import Contract, ContractFunction
from web3.exceptions import BadFunctionCallOutput
from web3.middleware import AttributeDictMiddleware, ExtraDataToPOAMiddleware
from web3.types import TxParams

from covey.client.chain.artifacts import Artifact, as_artifact, shipped_artifacts
from covey.client.chain.errors import ChainError, HistoryDropped, RpcRefused
from covey.client.chain.rpc import Rpc

Result = TypeVar("Result")

DEFAULT_CONFIRMATIONS = 3
_FIRST_CONTACT_SECONDS = 30.0
_STILL_SECONDS = 10.0
# In the latest block of `covey chain`: its time now, for it makes no empty blocks to show that.
CLOCK = "coveyClock"
_LOCAL_CLIENTS = ("anvil", "ganache")


@dataclass(frozen=True)
class Head:
    number: int
    hash: bytes
    timestamp: int
    lag: int = field(default=0, compare=False)  # seconds from this block to the latest one


def pauses() -> Iterator[None]:
    """Pace a polling loop: a short wait ends promptly, and a long one costs few requests."""
    pause = 0.04
    while True:
        yield
        time.sleep(pause)
        pause = min(1.2 * pause, 1.0)


class Chain:
    """A node's view of a chain. Reads see only blocks that `confirmations` others follow."""

    def __init__(self, url: str, confirmations: int | None = None, patience: float = 600.0) -> None:
        # A mistyped URL fails soon; a chain that has answered once is worth the whole wait.
        self.rpc = Rpc(url, min(patience, _FIRST_CONTACT_SECONDS))
        chain_id = self.rpc.ask("eth_chainId")
        with self._reading("a chain ID"):
            self.chain_id = int(chain_id, 16)
        self.rpc.patience = patience
        self.web3 = Web3(self.rpc, middleware=[AttributeDictMiddleware, ExtraDataToPOAMiddleware])
        # Members write text on chain, and one's broken UTF-8 must not stop the others' reading.
        lenient = StringDecoder("replace")  # type: ignore[no-untyped-call]
        self.web3.codec._registry.unregister_decoder("string")
        self.web3.codec._registry.register_decoder("string", lenient, "string")
        self.is_local = False
        with suppress(RpcRefused):
            self.is_local = (
                str(self.rpc.ask("web3_clientVersion")).lower().startswith(_LOCAL_CLIENTS)
            )
        if self.is_local and confirmations and CLOCK in self.raw_block("latest"):
            confirmations = 0  # It never reorganises, and would make no block to confirm another.
        if confirmations is None:
            confirmations = 0 if self.is_local else DEFAULT_CONFIRMATIONS
        self.confirmations = confirmations
        self.on_reorg: list[Callable[[], None]] = []
        self._watched: Head | None = None
        for artifact in shipped_artifacts():
            self.rpc.errors.learn(artifact.abi)

    def head(self) -> Head:
        """The newest confirmed block."""
        head = latest = self.block("latest")
        if latest and self.confirmations:
            head = self.block(max(latest.number - self.confirmations, 0))
        if head is None or latest is None:
            raise ChainError(f"the node at {self.rpc.host} lacks the chain's newest blocks")
        return replace(head, lag=latest.timestamp - head.timestamp)

    def block(self, number: int | Literal["latest"]) -> Head | None:
        if (block := self.raw_block(number)) is None:
            return None
        with self._reading("a block"):
            now = int(block.get(CLOCK, block["timestamp"]), 16)
            return Head(int(block["number"], 16), bytes.fromhex(block["hash"][2:]), now)

    def raw_block(self, number: int | Literal["latest"], with_transactions: bool = False) -> Any:
        tag = number if number == "latest" else hex(number)
        return self.rpc.ask("eth_getBlockByNumber", tag, with_transactions)

    def past_block(self, number: int, with_transactions: bool = False) -> Any:
        """A block that the chain is known to have, as the node sends it."""
        with suppress(RpcRefused):
            if block := self.raw_block(number, with_transactions):
                return block
        raise HistoryDropped(self.rpc.host, number)

    def holds(self, head: Head) -> bool:
        """Whether a block seen earlier is still part of the chain."""
        found = self.block(head.number)
        return found is not None and found.hash == head.hash

    def contract(self, contract: str | Artifact, address: str) -> Contract:
        abi = as_artifact(contract).abi
        self.rpc.errors.learn(abi)
        address = to_checksum_address(address)
        if not self.web3.eth.get_code(address):
            raise ChainError(f"there is no contract at {address} on the chain at {self.rpc.host}")
        return self.web3.eth.contract(address, abi=abi, decode_tuples=True)

    def call(
        self, function: ContractFunction, sender: str | None = None, block: int | None = None
    ) -> Any:
        if block is None and self.confirmations:
            block = self.head().number
        transaction: TxParams = {"from": to_checksum_address(sender)} if sender else {}
        try:
            return function.call(
                transaction, "latest" if block is None else block, ccip_read_enabled=False
            )
        except BadFunctionCallOutput as error:
            raise ChainError(
                f"the contract at {function.address} has no {function.fn_name}() that Covey knows"
            ) from error

    def wait_until(self, check: Callable[[], Result | None]) -> Result:
        """The first answer of `check` that is not None or False, asking once for each new block."""
        checked, moved_at, pacing = None, time.monotonic(), pauses()
        while True:
            next(pacing)
            head = self.head()
            if head == checked:
                if self.is_local and time.monotonic() - moved_at > _STILL_SECONDS:
                    moved_at = time.monotonic()
                    self._wind_clock()
                continue
            self._watch_for_reorg(head)
            checked, moved_at = head, time.monotonic()
            result = check()
            if result is not None and result is not False:
                return result

    @contextmanager
    def _reading(self, what: str) -> Iterator[None]:
        try:
            yield
        except (AttributeError, KeyError, TypeError, ValueError):
            raise ChainError(
                f"{self.rpc.host} did not give {what} as Ethereum's nodes do"
            ) from None

    def _wind_clock(self) -> None:
        """Ask for an empty block: a bare anvil or Ganache that is idle reaches no deadline."""
        with suppress(RpcRefused):
            self.rpc.ask("evm_mine")

    def _watch_for_reorg(self, head: Head) -> None:
        earlier, self._watched = self._watched, head
        if self.on_reorg and earlier and earlier != head and not self.holds(earlier):
            for listener in self.on_reorg:
                listener()
