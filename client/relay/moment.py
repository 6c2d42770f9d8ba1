"""A relay's phases, and the places in time that its transactions name."""

from enum import IntEnum
from typing import NamedTuple

from eth_abi.abi import encode
from eth_utils.crypto import keccak
from web3.contract.contract import Contract, ContractFunction

from covey.client.chain.connection import Chain
from covey.client.chain.transactions import Sender

NO_HASH = bytes(32)


class RelayPhase(IntEnum):
    """In the order of time. A round has Propose, or else the four phases of a hidden sum."""

    OPEN = 0
    PROPOSE = 1
    COMMIT = 2
    CHECK = 3
    VOUCH = 4
    ADD = 5
    DRAW = 6
    SEAL = 7
    REVEAL = 8
    COLLECT = 9
    PROVE = 10
    FINISHED = 11


class Moment(NamedTuple):
    """A place in the relay, ordered by time. `attempt` runs from 1; it is 0 outside a turn."""

    round: int
    attempt: int
    phase: RelayPhase


def act(sender: Sender, moment: Moment, call: ContractFunction) -> None:
    """Send a member's action in this phase. Repeating it after a crash has no effect."""
    sender.send(f"round-{moment.round}/{moment.attempt}/{moment.phase.name}/{call.fn_name}", call)


def bound_hash(chain: Chain, contract: Contract, **values: object) -> bytes:
    """The hash of the chain, the contract and some values, which are named by their ABI types."""
    place = [chain.chain_id, contract.address]
    return keccak(encode(["uint256", "address", *values], [*place, *values.values()]))
