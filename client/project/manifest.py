"""What a federation of either protocol says of itself on chain."""

from typing import Any, Literal, Self

from pydantic import Field

from covey.client.base.protocol_names import ProtocolName
from covey.client.base.settings import StrictModel, parse_json_file
from covey.client.data.schema import Schema

ORIGIN = "the federation's manifest"


class Manifest(StrictModel):
    """`initial_weights` is a SHA-256 in hex. `terms` is the protocol's own part."""

    version: Literal[1] = 1
    protocol: ProtocolName
    data: Schema
    initial_weights: str = Field(pattern="^[0-9a-f]{64}$")
    behaviour: tuple[float, ...] | None = None  # of model.py; release 0.1.0 recorded none
    terms: dict[str, Any] = Field(default_factory=dict)

    def with_terms(self, terms: dict[str, Any]) -> Self:
        return self.model_copy(update={"terms": terms})

    def encode(self) -> bytes:
        return self.model_dump_json().encode()

    @classmethod
    def decode(cls, encoded: bytes) -> Self:
        return parse_json_file(cls, encoded, ORIGIN)
