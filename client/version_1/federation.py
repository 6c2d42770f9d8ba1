"""What version-1 federations of both protocols share: their contracts' code and their manifest."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from covey.client.base.protocol_names import ProtocolName
from covey.client.base.settings import StrictModel, parse_json_file
from covey.client.chain.artifacts import Artifact, load_artifact
from covey.client.data.schema import Schema
from covey.client.project.manifest import ORIGIN, Manifest
from covey.prover import formats


def released(contract: str) -> Artifact:
    return load_artifact(contract, Path(__file__).parent / "compiled")


class Version1Manifest(StrictModel):
    version: Literal[1]
    protocol: ProtocolName
    data: Schema
    initial_weights: str = Field(pattern="^[0-9a-f]{64}$")
    terms: dict[str, Any] = Field(default_factory=dict)

    @staticmethod
    def decode(encoded: bytes) -> "Version1Manifest":
        return parse_json_file(Version1Manifest, formats.MANIFEST, encoded, ORIGIN)

    def upgraded(self) -> Manifest:
        return Manifest(protocol=self.protocol, data=self.data)
