"""What the typed faces of both protocols' contracts have in common."""

import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Generic, TypeVar

from covey.client.base.protocol_names import ProtocolName
from covey.client.chain.artifacts import Artifact
from covey.client.chain.connection import Chain
from covey.client.chain.errors import ChainError
from covey.client.chain.manifest import describe, read_manifest
from covey.client.chain.membership import Membership
from covey.client.chain.transactions import Sender

_SECONDS_TO_ADVANCE = 4

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Timed:
    """A phase's deadline, if it has one, and the time of the confirmed block."""

    deadline: int | None
    time: int
    lag: int = field(default=0, kw_only=True)  # as `Head.lag`

    @property
    def seconds_left(self) -> float:
        """How long a transaction can still come. The contract does not wait for confirmations."""
        return math.inf if self.deadline is None else self.deadline - self.time - self.lag

    @property
    def seconds_overdue(self) -> float:
        """By the confirmed block, since one that is not may hold what came in time."""
        return -math.inf if self.deadline is None else self.time - self.deadline

    @property
    def overdue(self) -> bool:
        return self.seconds_overdue > 0


Status = TypeVar("Status", bound=Timed)


class Aggregator(ABC, Generic[Status]):
    protocol: ClassVar[ProtocolName]
    artifact: ClassVar[str | Artifact]

    def __init__(self, chain: Chain, address: str) -> None:
        description = describe(chain, address)
        if description.protocol != self.protocol:
            raise ChainError(
                f"the federation at {address} runs the {description.protocol} protocol"
            )
        self.chain = chain
        self.deployment_block = description.deployment_block
        self.contract = chain.contract(self.artifact, address)
        self.address: str = self.contract.address
        self.membership = Membership(chain, address)
        self._functions = self.contract.functions

    @cached_property
    def organizer(self) -> str:
        return self.membership.organizer()

    def manifest(self) -> bytes:
        return read_manifest(self.chain, self.address)

    @abstractmethod
    def status(self) -> Status: ...

    @abstractmethod
    def advance(self, sender: Sender, status: Status) -> None:
        """End an overdue phase, unless someone else just has."""

    def wait(
        self,
        sender: Sender,
        reached: Callable[[Status], bool],
        meanwhile: Callable[[Status], None] | None = None,
    ) -> Status:
        """Wait for a status that is `reached`, and end any overdue phase meanwhile."""

        def check() -> Status | None:
            if reached(status := self.status()):
                return status
            if status.overdue and status.seconds_overdue > self.rank(sender) * _SECONDS_TO_ADVANCE:
                logger.info("The phase is overdue; ending it.")
                self.advance(sender, status)
            elif meanwhile:
                meanwhile(status)
            return None

        return self.chain.wait_until(check)

    def rank(self, sender: Sender) -> int:
        """The sender's place in the queue for a call that anyone may make, so that one pays."""
        return [self.organizer, *self.membership.members(), sender.address].index(sender.address)
