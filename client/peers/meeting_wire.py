"""What a member and a meeting point say to each other, over WebSockets.

A member's *visit* is one WebSocket that stays open:

    meeting point: a challenge    member: a signed greeting    meeting point: a token
    meeting point: a ring, for each call to this member

A *call* is two more, which the meeting point joins. The caller opens one with its token and the
account to call, and the called member the other with its token and the ring. Their frames carry the
members' own TLS, and an empty frame says that its sender has finished.
"""

import asyncio
from collections.abc import Coroutine
from typing import Any, Self

from aiohttp import ClientWebSocketResponse, web
from eth_account import Account
from eth_account.messages import SignableMessage, encode_defunct
from eth_account.signers.local import LocalAccount
from eth_keys.exceptions import BadSignature
from eth_utils.exceptions import ValidationError
from pydantic import Field

from covey.client.base.settings import StrictModel
from covey.prover import domains

SUBPROTOCOL = "covey-meeting-1"
TOKEN_HEADER, CALL_HEADER, RING_HEADER = "Covey-Visit", "Covey-Call", "Covey-Ring"
MYSELF = "myself"  # in place of an account: the call comes back to the visit that placed it
HAS_MEETING_POINT = "covey_hasMeetingPoint"  # the JSON-RPC method by which `covey chain` says so
NOT_A_MEMBER = 4403  # the code with which a stranger's visit is closed

SECRET_BYTES = 32
MAX_FRAME = 1 << 18
KEEP_ALIVE_SECONDS = 15.0
SILENCE_SECONDS = 60.0

_ADDRESS = r"^0x[0-9a-fA-F]{40}$"


class Greeting(StrictModel):
    """Shows who visits for which federation. Only a visit that `takes_calls` is rung for others."""

    contract: str = Field(pattern=_ADDRESS)
    account: str = Field(pattern=_ADDRESS)
    takes_calls: bool
    signature: str = Field(pattern=r"^[0-9a-f]{130}$")

    @classmethod
    def sign(cls, key: LocalAccount, contract: str, challenge: bytes, takes_calls: bool) -> Self:
        signature = key.sign_message(_statement(contract, challenge)).signature.hex()
        return cls(
            contract=contract, account=key.address, takes_calls=takes_calls, signature=signature
        )

    def answers(self, challenge: bytes) -> bool:
        """Whether the account signed this challenge."""
        statement, signature = _statement(self.contract, challenge), bytes.fromhex(self.signature)
        try:
            return bool(Account.recover_message(statement, signature=signature) == self.account)
        except (BadSignature, ValidationError, ValueError):
            return False


def _statement(contract: str, challenge: bytes) -> SignableMessage:
    # Under EIP-191's prefix, no challenge can make the signature a transaction's.
    return encode_defunct(domains.MEETING_GREETING + contract.lower().encode() + challenge)


async def keep_alive(socket: ClientWebSocketResponse | web.WebSocketResponse) -> None:
    """Send a frame that needs no answer now and then, since proxies cut idle connections."""
    while True:
        await asyncio.sleep(KEEP_ALIVE_SECONDS)
        await socket.pong()


async def until_one_ends(*jobs: Coroutine[Any, Any, object]) -> None:
    """Run the jobs until the first of them returns or raises, and cancel the others."""
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    ended.pop().result()
