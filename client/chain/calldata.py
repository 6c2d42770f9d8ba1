"""Reading a call's arguments back from its transaction."""

from hexbytes import HexBytes

from covey.client.chain.connection import Chain

_SELECTOR_BYTES, _WORD = 4, 32


def bytes_argument(chain: Chain, transaction: bytes, place: int) -> bytes:
    """The `bytes` argument in this place, cut out as leniently as a contract does it."""
    sent = chain.web3.eth.get_transaction(HexBytes(transaction))
    arguments = bytes(sent["input"])[_SELECTOR_BYTES:]
    start = int.from_bytes(arguments[place * _WORD : (place + 1) * _WORD]) + _WORD
    return arguments[start : start + int.from_bytes(arguments[start - _WORD : start])]
