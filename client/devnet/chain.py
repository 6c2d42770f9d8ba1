"""A local chain as its users see it: a URL, and ether for the accounts that need it."""

import json
import secrets
import ssl
import time
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from eth_account import Account
from eth_utils.address import to_checksum_address

from covey.client.base.state import StateFolder
from covey.client.chain.errors import ChainError
from covey.client.chain.rpc import LOOPBACK
from covey.client.devnet.engines import ENGINES
from covey.client.devnet.gateway import serving
from covey.client.devnet.ledger import Ledger
from covey.client.devnet.miner import Miner
from covey.client.devnet.process import running_engine
from covey.prover.formats import CHAIN_FOLDER

GRANT = 10**24  # A million ether, which is worth nothing here.
_TREASURY = 10**30
_GAS_PRICE = 10**10
_TRANSFER_GAS = 21_000


@dataclass(frozen=True)
class _Genesis:
    engine: str
    # An ID of its own keeps one chain's transactions and proofs from being replayed on another.
    chain_id: int = field(default_factory=lambda: (1 << 30) + secrets.randbits(30))
    timestamp: int = field(default_factory=lambda: int(time.time()) - 1)
    treasury_key: str = field(default_factory=lambda: secrets.token_hex(32), repr=False)


class LocalChain:
    """A chain that runs inside a `with` block. Given a folder, it carries on from what is there."""

    url: str
    port: int

    def __init__(
        self,
        engine: str = "anvil",
        fund: Iterable[str] = (),
        *,
        folder: Path | None = None,
        host: str = LOOPBACK,
        port: int = 0,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        if engine not in ENGINES:
            raise ChainError(f"there is no chain engine {engine!r}; use {' or '.join(ENGINES)}")
        self._engine = ENGINES[engine]
        self._funded, self._folder = list(fund), folder
        self._host, self.port, self._tls = host, port, tls

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            folder = self._folder
            state = stack.enter_context(StateFolder(folder, CHAIN_FOLDER)) if folder else None
            self._genesis = genesis = self._load_genesis(state)
            self._treasury = Account.from_key(genesis.treasury_key)
            rpc = stack.enter_context(
                running_engine(self._engine, genesis.chain_id, genesis.timestamp)
            )
            rpc.ask(*self._engine.stop_mining)
            rpc.ask(self._engine.set_balance, self._treasury.address, hex(_TREASURY))
            self._miner = Miner(rpc, Ledger(state) if state else None)
            for address in self._funded:
                self.fund(address)
            self.port = stack.enter_context(serving(self._miner, self._host, self.port, self._tls))
            host = f"[{self._host}]" if ":" in self._host else self._host
            self.url = f"{'https' if self._tls else 'http'}://{host}:{self.port}"
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def fund(self, address: str) -> None:
        """Tops the account up, if it has spent much of an earlier grant or never had one."""
        address = to_checksum_address(address)
        if int(self._miner.ask("eth_getBalance", [address, "latest"]), 16) >= GRANT // 2:
            return
        nonce = self._miner.ask("eth_getTransactionCount", [self._treasury.address, "latest"])
        payment = self._treasury.sign_transaction(
            {
                "to": address,
                "value": GRANT,
                "nonce": int(nonce, 16),
                "gas": _TRANSFER_GAS,
                "gasPrice": _GAS_PRICE,
                "chainId": self._genesis.chain_id,
            }
        )
        self._miner.ask("eth_sendRawTransaction", [payment.raw_transaction.to_0x_hex()])

    def run_forever(self) -> None:
        """Wait for good, and raise if the engine dies or the disk fills."""
        while True:
            time.sleep(1)
            self._miner.ask("eth_chainId", [])

    def _load_genesis(self, state: StateFolder | None) -> _Genesis:
        fresh = _Genesis(self._engine.name)
        if state is None:
            return fresh
        kept = state.once("genesis.json", lambda: json.dumps(asdict(fresh)).encode())
        genesis = _Genesis(**json.loads(kept))
        if genesis.engine != fresh.engine:
            raise ChainError(f"the chain in {state.path} runs on {genesis.engine}")
        return genesis
