"""Telling a node's refusal that will pass from one that will stand."""

import re
from collections.abc import Mapping
from typing import Any

_LIMIT_EXCEEDED = -32005  # EIP-1474
_PASSING_WORDS = (
    # A node behind a load balancer may lag the one that gave the block's number.
    "header not found",
    "block not found",
    "unknown block",
    "internal error",
    "rate limit",
    "timed out",
    "timeout",
    "too many requests",
    "try again",
)
# Nothing in these questions can be wrong, so any refusal is the node's own trouble...
_ALWAYS_ANSWERED = {
    "eth_blockNumber",
    "eth_getBalance",
    "eth_getBlockByNumber",
    "eth_getCode",
    "eth_getTransactionCount",
}
# ...unless it lacks the method, or has dropped the block (EIP-4444).
_LASTING_CODES = (-32600, -32601, -32602, 4444)
_LASTING_WORDS = ("revert", "prune", "missing trie node")


def will_pass(method: str, error: Mapping[str, Any]) -> bool:
    # What a node quotes is the request's own text.
    message, code = re.sub(r'".*"', "", str(error.get("message")).lower()), error.get("code")
    if code in _LASTING_CODES or any(word in message for word in _LASTING_WORDS):
        return False
    is_passing = code == _LIMIT_EXCEEDED or any(word in message for word in _PASSING_WORDS)
    return is_passing or method in _ALWAYS_ANSWERED
