"""What a stranger may ask of a local chain's engine."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import Any

import rlp  # type: ignore[import-untyped]
from eth_account import Account
from hexbytes import HexBytes

from covey.client.chain.errors import RpcRefused
from covey.client.devnet.engines import BLOCK_GAS_LIMIT

SEND = "eth_sendRawTransaction"
INVALID_REQUEST = -32600
_METHOD_NOT_FOUND = -32601

# method: the most parameters it may have, which leaves no room for state overrides
_METHODS = {
    "eth_blockNumber": 0,
    "eth_call": 2,
    "eth_chainId": 0,
    "eth_estimateGas": 2,
    "eth_gasPrice": 0,
    "eth_getBalance": 2,
    "eth_getBlockByHash": 2,
    "eth_getBlockByNumber": 2,
    "eth_getCode": 2,
    "eth_getLogs": 1,
    "eth_getStorageAt": 3,
    "eth_getTransactionByHash": 1,
    "eth_getTransactionCount": 2,
    "eth_getTransactionReceipt": 1,
    "eth_maxPriorityFeePerGas": 0,
    SEND: 1,
    "net_version": 0,
    "web3_clientVersion": 0,
}
# A transaction's type: the places of its nonce and of the most that it pays for gas
_TYPED, _LEGACY = {1: (1, 2), 2: (1, 3)}, (0, 1)
_MOST_FIELDS = 12


def check_call(method: str, params: Any) -> None:
    if method not in _METHODS:
        raise _refusal(method, "this chain does not offer that method", _METHOD_NOT_FOUND)
    if not isinstance(params, list) or len(params) > _METHODS[method]:
        raise _refusal(method, f"too many parameters for {method}")
    if method in ("eth_call", "eth_estimateGas") and params:
        # Both engines grant a call whatever gas it names, so a loop would run for years.
        call = params[0]
        if not isinstance(call, dict) or not all(
            _fits_a_block(call[key]) for key in ("gas", "gasLimit") if call.get(key) is not None
        ):
            raise _refusal(method, f"a call is an object, with up to {BLOCK_GAS_LIMIT:#x} gas")


def sender_and_nonce(params: Sequence[Any]) -> tuple[str, int]:
    try:
        raw = bytes(HexBytes(params[0]))
        fields = _flat_fields(raw[1:] if raw[0] in _TYPED else raw)
        nonce, price = (int.from_bytes(fields[at]) for at in _TYPED.get(raw[0], _LEGACY))
        sender = Account.recover_transaction(raw)
    except Exception as error:  # The decoders share no narrower base class.
        cause = "not a signed transaction of type 0, 1 or 2 without an access list"
        raise _refusal(SEND, cause) from error
    if not price:  # Ganache would take it from an account without ether.
        raise _refusal(SEND, "the transaction offers nothing for its gas")
    return sender, nonce


def _flat_fields(encoded: bytes) -> list[Any]:
    """A transaction's RLP fields. Long or nested lists, slow to decode, are refused unread."""
    fields = list(islice(rlp.decode_lazy(encoded), _MOST_FIELDS + 1))
    lists = (field for field in fields if not isinstance(field, bytes))
    if len(fields) > _MOST_FIELDS or any(list(islice(field, 1)) for field in lists):
        raise ValueError("too many fields")
    return fields


def _fits_a_block(gas: Any) -> bool:
    is_quantity = isinstance(gas, str) and re.fullmatch("0x[0-9a-fA-F]{1,64}", gas) is not None
    return is_quantity and int(gas, 16) <= BLOCK_GAS_LIMIT


def _refusal(method: str, message: str, code: int = INVALID_REQUEST) -> RpcRefused:
    return RpcRefused(method, {"code": code, "message": message})
