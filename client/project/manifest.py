"""What a federation of either protocol says of itself on chain."""

from typing import Any, Self

from pydantic import Field

from covey.client.base.protocol_names import ProtocolName
from covey.client.base.settings import StrictModel, parse_json_file
from covey.client.data.schema import Schema
from covey.prover import formats

ORIGIN = "the federation's manifest"


class Manifest(StrictModel):
    """What the contract's settings do not hold. `terms` is the protocol's own part."""

    version: int = Field(default_factory=lambda: formats.MANIFEST.version)
    protocol: ProtocolName
    data: Schema
    behaviour: tuple[float, ...] | None = None  # of model.py; release 0.1.0 recorded none
    terms: dict[str, Any] = Field(default_factory=dict)

    def with_terms(self, terms: dict[str, Any]) -> Self:
        return self.model_copy(update={"terms": terms})

    def encode(self) -> bytes:
        return self.model_dump_json().encode()

    @classmethod
    def decode(cls, encoded: bytes) -> Self:
        return parse_json_file(cls, formats.MANIFEST, encoded, ORIGIN)
