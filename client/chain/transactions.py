"""Transactions that take effect once, whenever the process dies and whatever the network drops."""

import logging
import threading
import time
from collections import deque
from contextlib import suppress
from typing import Any

from eth_account.signers.local import LocalAccount
from eth_typing import HexStr
from eth_utils.address import to_checksum_address
from hexbytes import HexBytes
from web3.contract.contract import Contract, ContractFunction
from web3.exceptions import TransactionNotFound
from web3.types import TxReceipt

from covey.client.base.state import StateFolder
from covey.client.chain.artifacts import Artifact, as_artifact
from covey.client.chain.connection import Chain, pauses
from covey.client.chain.errors import ChainError, HistoryDropped, Reverted, RpcRefused
from covey.client.chain.fees import market_fees, raised_fees
from covey.client.chain.fitness import require_fit
from covey.client.chain.journal import Entry, Journal
from covey.client.chain.mined import MinedHash, receipt_of, transactions_in
from covey.prover.limits import MAX_TRANSACTION_GAS

# Others' transactions may land first and make ours dearer, as when it becomes a phase's last.
_GAS_HEADROOM = 200_000
_TRIES = 4
_STUCK_SECONDS = 45.0
_REORG_MARGIN = 16
_ROUNDS_IN_JOURNAL = 5
# Ganache counts no waiting transaction in the pending nonce; "replaced" is how it tells of one.
_PASSING_REFUSALS = ("underpriced", "base fee", "basefee", "txpool is full", "replaced")

logger = logging.getLogger(__name__)


class Sender:
    """Sends for one account. A key names an action, such as "round-3/commit", on one contract.

    Repeating a key gives the first receipt and sends nothing new. A revert frees the key.
    `address` is the account's, or that of the member which has moved to it and which it `acts_for`.
    """

    def __init__(
        self,
        chain: Chain,
        account: LocalAccount,
        state: StateFolder | None = None,
        *,
        acts_for: str | None = None,
    ) -> None:
        self.chain = chain
        self.address = acts_for or account.address
        self.account = account
        self._lock = threading.RLock()
        self._journal = Journal(
            state, f"transactions/{_network(chain, state)}-{self.account.address}"
        )
        self._is_fit = False
        self._round_nonces = deque[int](maxlen=_ROUNDS_IN_JOURNAL)
        chain.on_reorg.append(self._resend_unmined)

    def send(self, key: str, function: ContractFunction, gas: int | None = None) -> TxReceipt:
        """Send a call and wait for it. Given `gas`, a local chain need not search for a limit.

        Any other chain is asked for an estimate, since it may price data and storage otherwise.
        """
        call = {"to": function.address, "data": function._encode_transaction_data()}
        return self._transact(
            f"{function.address}/{key}", call, gas if self.chain.is_local else None
        )

    def finish(self) -> None:
        """Wait for whatever a crash left under way."""
        with self._lock:
            for entry in self._journal.from_nonce(self._nonce(hex(self.chain.head().number))):
                self._settle(entry)

    def begin_round(self) -> None:
        """Drop from the journal what was confirmed some rounds ago. Those keys never come again."""
        with self._lock:
            self._round_nonces.append(self._nonce(hex(self.chain.head().number)))
            if len(self._round_nonces) == _ROUNDS_IN_JOURNAL:
                for entry in self._journal.from_nonce(0):
                    if entry.nonce < self._round_nonces[0]:
                        self._journal.forget(entry)

    def deploy(self, key: str, contract: str | Artifact, *arguments: Any) -> Contract:
        artifact = as_artifact(contract)
        self.chain.rpc.errors.learn(artifact.abi)
        factory = self.chain.web3.eth.contract(abi=artifact.abi, bytecode=artifact.bytecode)
        call = {"data": factory.constructor(*arguments).data_in_transaction}
        receipt = self._transact(f"deploy/{key}", call, None)
        return self.chain.contract(artifact, str(receipt["contractAddress"]))

    def pay(self, key: str, to: str, wei: int) -> TxReceipt:
        call = {"to": to_checksum_address(to), "value": hex(wei), "data": "0x"}
        return self._transact(f"pay/{to}/{key}", call, None)

    def _transact(self, key: str, call: dict[str, Any], gas: int | None) -> TxReceipt:
        with self._lock:
            for _ in range(_TRIES):
                earlier = self._journal.get(key)
                entry = earlier or self._prepare(key, call, gas)
                receipt = self._settle(entry)
                if receipt is not None and receipt["status"] == 1:
                    return receipt
                if receipt is not None and earlier is None:
                    self._raise_cause(call, receipt, gas)
        raise ChainError(f"the transaction {key} failed or was replaced {_TRIES} times")

    def _prepare(self, key: str, call: dict[str, Any], gas: int | None) -> Entry:
        rpc = self.chain.rpc
        if not self._is_fit:
            require_fit(self.chain, self.account.address)
            self._is_fit = True
        self._resend_unmined()
        needed = 0
        if gas is None:
            needed = self._estimate(call)
            gas = needed + needed // 5 + _GAS_HEADROOM
        block = self.chain.raw_block("latest")
        most = int(block["gasLimit"], 16)
        # A real node estimates above the usual cap only where more is allowed, as under EIP-8037.
        if needed <= MAX_TRANSACTION_GAS or self.chain.is_local:
            most = min(most, MAX_TRANSACTION_GAS)
        if needed > most:
            raise ChainError(
                f"the transaction {key} needs {needed:,} gas, and the chain allows {most:,}"
            )
        nonce = self._nonce("pending")
        fields = {
            **call,
            **market_fees(rpc, block),
            "chainId": self.chain.chain_id,
            "gas": min(gas, most),
            "nonce": max([nonce, *(entry.nonce + 1 for entry in self._journal.from_nonce(nonce))]),
        }
        self._check_balance(fields)
        entry = Entry(key, fields, int(block["number"], 16))
        self._sign(entry)
        return entry

    def _estimate(self, call: dict[str, Any]) -> int:
        rpc, asked = self.chain.rpc, {"from": self.account.address, **call}
        try:
            return int(rpc.ask("eth_estimateGas", asked, "latest"), 16)
        except RpcRefused:
            # Unless told, a node may search only up to the usual cap, although more is allowed.
            if not self.chain.is_local:
                roomy = asked | {"gas": self.chain.raw_block("latest")["gasLimit"]}
                with suppress(RpcRefused):
                    return int(rpc.ask("eth_estimateGas", roomy, "latest"), 16)
            raise

    def _check_balance(self, fields: dict[str, Any]) -> None:
        price = fields.get("maxFeePerGas", fields.get("gasPrice"))
        needed = fields["gas"] * price + int(fields.get("value", "0x0"), 16)
        balance = int(self.chain.rpc.ask("eth_getBalance", self.account.address, "latest"), 16)
        if balance < needed:
            raise ChainError(
                f"the account {self.account.address} holds {balance / 1e18:.6g} ether, "
                f"and this transaction needs up to {needed / 1e18:.6g}"
            )

    def _sign(self, entry: Entry) -> None:
        signed = self.account.sign_transaction(entry.fields)
        entry.hashes.append(signed.hash.to_0x_hex())
        entry.raw = signed.raw_transaction.to_0x_hex()
        self._journal.save(entry)

    def _settle(self, entry: Entry) -> TxReceipt | None:
        """Wait for the entry's nonce to be used. None if another transaction used it."""
        offered_at = used_at = None
        for _ in pauses():
            if offered_at is None or time.monotonic() - offered_at > _STUCK_SECONDS:
                self._offer(entry, stuck=offered_at is not None)
                offered_at = time.monotonic()
            if self._nonce("latest") <= entry.nonce:
                continue
            receipt, used_at = self._receipt(entry), used_at or time.monotonic()
            try:
                if receipt is None and (used := self._use_of_nonce(entry)):
                    if not _same_action(used, entry.fields):
                        break
                    receipt = self._adopt(entry, used)
            except HistoryDropped:  # A node that lags, or reorganises, looks so for a moment.
                if time.monotonic() - used_at > _STUCK_SECONDS:
                    raise
            if receipt is not None and self._is_confirmed(receipt):
                break
        if receipt is None or receipt["status"] != 1:
            self._journal.forget(entry)
        return receipt

    def _offer(self, entry: Entry, stuck: bool) -> None:
        # Ganache runs a transaction of nonce 0 again each time it is handed one.
        unmined = self._journal.from_nonce(self._nonce("latest"))
        for waiting in (other for other in unmined if other.nonce <= entry.nonce):
            if stuck:
                self._raise_fees(waiting)
            try:
                self.chain.rpc.ask("eth_sendRawTransaction", waiting.raw)
            except RpcRefused as refusal:
                self._weigh_refusal(waiting, refusal)

    def _weigh_refusal(self, entry: Entry, refusal: RpcRefused) -> None:
        """Raise the node's refusal, unless it is passing or the node holds this nonce already."""
        if self._nonce("pending") > entry.nonce or any(map(self._is_known, entry.hashes)):
            return
        if any(word in str(refusal).lower() for word in _PASSING_REFUSALS):
            return
        # The next transaction takes this nonce, so a copy that got out cannot land beside it.
        self._journal.forget(entry)
        raise refusal

    def _is_known(self, digest: str) -> bool:
        # Geth looks in its pool first, and refuses the rest until it has indexed its transactions.
        with suppress(RpcRefused):
            return bool(self.chain.rpc.ask("eth_getTransactionByHash", digest))
        return False

    def _raise_fees(self, entry: Entry) -> None:
        fees = raised_fees(
            entry.fields, market_fees(self.chain.rpc, self.chain.raw_block("latest"))
        )
        logger.warning("Transaction %s is not mined yet; offering it again.", entry.hashes[-1])
        if fees is not None:
            entry.fields.update(fees)
            self._sign(entry)

    def _resend_unmined(self) -> None:
        """Hand the node again whatever a crash or a reorg has left out of the chain."""
        with self._lock:
            for entry in self._journal.from_nonce(self._nonce("latest")):
                with suppress(RpcRefused):
                    self._offer(entry, stuck=False)

    def _receipt(self, entry: Entry) -> TxReceipt | None:
        for digest in reversed(entry.hashes):
            # Geth refuses the question until it has indexed its transactions.
            with suppress(TransactionNotFound, RpcRefused):
                return self.chain.web3.eth.get_transaction_receipt(HexStr(digest))
        return None

    def _is_confirmed(self, receipt: TxReceipt) -> bool:
        return receipt["blockNumber"] <= self.chain.head().number

    def _use_of_nonce(self, entry: Entry) -> dict[str, str] | None:
        """The mined transaction that has the entry's nonce, found without the node's index."""
        first = max(entry.first_block - _REORG_MARGIN, 0)
        for number in range(first, self.chain.head().number + 1):
            for mined in transactions_in(self.chain, number):
                ours = mined["from"].lower() == self.account.address.lower()
                if ours and int(mined["nonce"], 16) == entry.nonce:
                    return mined
        return None

    def _adopt(self, entry: Entry, mined: dict[str, str]) -> TxReceipt:
        """The receipt of the entry's action, which a wallet may have sped up under a new hash."""
        if mined["hash"] not in entry.hashes:
            entry.hashes.append(mined["hash"])
            self._journal.save(entry)
        place = MinedHash.at(HexBytes(mined["hash"]), int(mined["blockNumber"], 16))
        return receipt_of(self.chain, place)

    def _raise_cause(self, call: dict[str, Any], receipt: TxReceipt, gas: int | None) -> None:
        """Raise why a mined call failed, by running it again. Return if a new estimate may do."""
        replay = {"from": self.account.address, **call}
        try:
            self.chain.rpc.ask("eth_call", replay, "latest")
        except RpcRefused as refusal:
            raise Reverted("Failed", (refusal.error.get("message"),)) from refusal
        if gas is not None and receipt["gasUsed"] > gas * 0.9:
            raise Reverted("OutOfGas", (gas,))

    def _nonce(self, block: str) -> int:
        return int(self.chain.rpc.ask("eth_getTransactionCount", self.account.address, block), 16)


def _network(chain: Chain, state: StateFolder | None) -> str:
    """The chain's name in a journal. Development chains share IDs, so block 0 tells them apart."""
    note = f"networks/{chain.chain_id}"
    try:
        name = f"{chain.chain_id}-{chain.past_block(0)['hash'][2:18]}"
    except HistoryDropped:  # The node has been pruned, perhaps since the last run.
        return (state and state.read_json(note)) or f"{chain.chain_id}-"
    if state and state.read_json(note) != name:
        state.write_json(note, name)
    return name


def _same_action(mined: dict[str, Any], fields: dict[str, Any]) -> bool:
    return bool(
        (mined.get("to") or "").lower() == fields.get("to", "").lower()
        and mined["input"] == fields["data"]
        and int(mined["value"], 16) == int(fields.get("value", "0x0"), 16)
    )
