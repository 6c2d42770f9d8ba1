"""Reading a call's arguments back from its transaction."""

from covey.client.chain.connection import Chain
from covey.client.chain.mined import MinedHash, input_of

_SELECTOR_BYTES, _WORD = 4, 32


def bytes_argument(chain: Chain, transaction: MinedHash, place: int) -> bytes:
    """The `bytes` argument in this place, cut out as leniently as a contract does it."""
    arguments = input_of(chain, transaction)[_SELECTOR_BYTES:]
    start = int.from_bytes(arguments[place * _WORD : (place + 1) * _WORD]) + _WORD
    return arguments[start : start + int.from_bytes(arguments[start - _WORD : start])]
