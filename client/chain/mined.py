"""Past transactions and their receipts, also from a node that keeps no index of them."""

from contextlib import suppress
from typing import Self

from hexbytes import HexBytes
from web3.exceptions import BlockNotFound, TransactionNotFound
from web3.types import EventData, TxReceipt

from covey.client.chain.connection import Chain
from covey.client.chain.errors import HistoryDropped, RpcRefused


class MinedHash(bytes):
    """A transaction's hash, which knows the number of its block."""

    block: int

    @classmethod
    def at(cls, digest: bytes, block: int) -> Self:
        found = cls(digest)
        found.block = block
        return found

    @classmethod
    def of(cls, event: EventData) -> Self:
        return cls.at(event["transactionHash"], event["blockNumber"])


def input_of(chain: Chain, transaction: MinedHash) -> bytes:
    with suppress(TransactionNotFound, RpcRefused):
        return bytes(chain.web3.eth.get_transaction(HexBytes(transaction))["input"])
    for mined in transactions_in(chain, transaction.block):
        if bytes(HexBytes(mined["hash"])) == transaction:
            return bytes(HexBytes(mined["input"]))
    raise HistoryDropped(chain.rpc.host, transaction.block)


def receipt_of(chain: Chain, transaction: MinedHash) -> TxReceipt:
    with suppress(TransactionNotFound, RpcRefused):
        return chain.web3.eth.get_transaction_receipt(HexBytes(transaction))
    with suppress(BlockNotFound, RpcRefused):
        for receipt in chain.web3.eth.get_block_receipts(transaction.block):
            if bytes(receipt["transactionHash"]) == transaction:
                return receipt
    raise HistoryDropped(chain.rpc.host, transaction.block)


def transactions_in(chain: Chain, number: int) -> list[dict[str, str]]:
    """A block's transactions as the node sends them."""
    return list(chain.past_block(number, with_transactions=True)["transactions"])
