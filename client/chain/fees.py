"""What a transaction offers for its gas."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from covey.client.chain.errors import RpcRefused
from covey.client.chain.rpc import Rpc

# A node that keeps a transaction waiting must not be able to drain the account.
_MAX_MARKUP = 4


def market_fees(rpc: Rpc, block: Mapping[str, Any]) -> dict[str, int]:
    price = int(rpc.ask("eth_gasPrice"), 16)
    if block.get("baseFeePerGas") is None:
        return {"gasPrice": price}
    # A quiet Besu suggests no tip, but mines nothing below the price that it quotes.
    base = int(block["baseFeePerGas"], 16)
    tip = max(price - base, 0)
    with suppress(RpcRefused):
        tip = max(tip, int(rpc.ask("eth_maxPriorityFeePerGas"), 16))
    return {"maxFeePerGas": 2 * base + tip, "maxPriorityFeePerGas": tip}


def raised_fees(offered: Mapping[str, Any], market: Mapping[str, int]) -> dict[str, int] | None:
    """Fees that replace a waiting transaction (nodes ask a tenth more), or None if too dear."""
    raised = {name: max(fee, offered[name] * 5 // 4 + 1) for name, fee in market.items()}
    return raised if max(raised.values()) <= _MAX_MARKUP * max(market.values()) else None
