"""What the typed faces of both protocols' contracts have in common."""

from functools import cached_property
from typing import ClassVar

from covey.client.base.protocol_names import ProtocolName
from covey.client.chain.connection import Chain
from covey.client.chain.errors import ChainError
from covey.client.chain.manifest import describe, read_manifest


class Aggregator:
    protocol: ClassVar[ProtocolName]
    artifact: ClassVar[str]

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
        self._functions = self.contract.functions

    @cached_property
    def organizer(self) -> str:
        return str(self.chain.call(self._functions.organizer()))

    def manifest(self) -> bytes:
        return read_manifest(self.chain, self.address)
