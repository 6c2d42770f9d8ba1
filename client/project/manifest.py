"""What a federation of either protocol says of itself: on chain, and to its members alone."""

import hashlib
import json
import secrets
from typing import Any, Self

from pydantic import Field

from covey.client.base.protocol_names import ProtocolName
from covey.client.base.settings import InvalidConfig, StrictModel, parse_json_file, parse_section
from covey.client.data.schema import Schema
from covey.client.project.folder import Project
from covey.prover import domains, formats

ORIGIN = "the federation's manifest"
_PRIVATE = {"salt", "data", "behaviour"}


def new_salt() -> str:
    return secrets.token_hex(32)


class PublicManifest(StrictModel):
    """What the chain holds beyond the contract's settings. `terms` is the protocol's own part."""

    version: int = Field(default_factory=lambda: formats.MANIFEST.version)
    protocol: ProtocolName
    private_hash: str
    terms: dict[str, Any]

    @classmethod
    def decode(cls, encoded: bytes) -> Self:
        return parse_json_file(cls, formats.MANIFEST, encoded, ORIGIN)


class Manifest(StrictModel):
    """All that a member knows. Schema and behaviour travel in federation.json, with their salt."""

    protocol: ProtocolName
    data: Schema
    behaviour: tuple[float, ...] | None = None  # of model.py; release 0.1.0 recorded none
    follows: tuple[str, ...] = ()  # the federations whose models led to this one, oldest first
    salt: str = Field(default_factory=new_salt, repr=False)
    terms: dict[str, Any] = Field(default_factory=dict)

    def with_terms(self, terms: dict[str, Any]) -> Self:
        return self.model_copy(update={"terms": terms})

    def private(self) -> dict[str, Any]:
        """The part for federation.json."""
        return self.model_dump(
            mode="json", include=_PRIVATE | ({"follows"} if self.follows else set())
        )

    def encode(self) -> bytes:
        """The part for the chain."""
        digest = _hash_of(self.private())
        public = PublicManifest(protocol=self.protocol, private_hash=digest, terms=self.terms)
        return public.model_dump_json().encode()

    @classmethod
    def decode(cls, encoded: bytes, project: Project) -> Self:
        """Join the chain's part with the project's, if that is the one whose hash it holds."""
        public, private = PublicManifest.decode(encoded), project.deployment().private
        if _hash_of(private) != public.private_hash:
            raise InvalidConfig(
                f"{project.deployment_file} does not hold the schema whose hash is on chain: "
                "get the file again from the organizer or another member"
            )
        whole = private | {"protocol": public.protocol, "terms": public.terms}
        return parse_section(cls, whole, str(project.deployment_file))


def _hash_of(private: dict[str, Any]) -> str:
    text = json.dumps(private, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(domains.PRIVATE_MANIFEST + text.encode()).hexdigest()
