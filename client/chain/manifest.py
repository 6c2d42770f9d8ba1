"""What the address of either aggregator tells: its protocol, its manifest, and whose code it is."""

from dataclasses import dataclass

from eth_utils.crypto import keccak
from web3.contract.contract import Contract

from covey.client.base.protocol_names import PROTOCOLS, ProtocolName
from covey.client.chain.artifacts import Artifact, as_artifact
from covey.client.chain.connection import Chain
from covey.client.chain.errors import ChainError
from covey.client.chain.logs import read_events
from covey.client.chain.mined import transactions_in
from covey.client.chain.transactions import Sender
from covey.prover import formats
from covey.prover.limits import USUAL_TRANSACTION_BYTES

CHUNK_BYTES = USUAL_TRANSACTION_BYTES - 1000
MAX_MANIFEST_BYTES = 16 << 20


class ForeignCode(ChainError):
    """A contract is not the one that this version of Covey ships."""


@dataclass(frozen=True)
class Description:
    version: int
    protocol: ProtocolName
    deployment_block: int
    last_manifest_block: int
    manifest_size: int
    published: int
    manifest_hash: bytes


def describe(chain: Chain, address: str) -> Description:
    version, protocol, *rest = chain.call(_federation(chain, address).functions.describe())
    formats.CONTRACTS.check(version, ChainError, f"the federation at {address}")
    if protocol >= len(PROTOCOLS):
        raise ChainError(f"the federation at {address} runs a protocol that this Covey lacks")
    return Description(version, PROTOCOLS[protocol], *rest)


def manifest_arguments(manifest: bytes) -> tuple[bytes, int]:
    """The hash and the size that an aggregator's constructor takes."""
    _check_size(len(manifest))
    return keccak(manifest), len(manifest)


def publish_manifest(sender: Sender, address: str, manifest: bytes) -> None:
    """Send the manifest in chunks, from where an earlier attempt stopped."""
    description = describe(sender.chain, address)
    if keccak(manifest) != description.manifest_hash:
        raise ChainError(f"the federation at {address} was deployed with other settings")
    publish = _federation(sender.chain, address).functions.publishManifest
    for offset in range(description.published, len(manifest), CHUNK_BYTES):
        sender.send(f"manifest/{offset}", publish(offset, manifest[offset : offset + CHUNK_BYTES]))


def read_manifest(chain: Chain, address: str) -> bytes:
    description = describe(chain, address)
    _check_size(description.manifest_size)
    if description.published < description.manifest_size:
        raise ChainError(f"the organizer has not finished deploying the federation at {address}")
    events = read_events(
        chain,
        _federation(chain, address).events.ManifestPublished,
        description.deployment_block,
        description.last_manifest_block,
    )
    manifest = b"".join(event["args"]["chunk"] for event in events)
    if keccak(manifest) != description.manifest_hash:
        raise ChainError(f"the manifest of the federation at {address} does not match its hash")
    return manifest


def check_creation(chain: Chain, address: str, contract: str | Artifact) -> None:
    """Refuse an aggregator that our own constructor did not create.

    Equal code would not do: another constructor could return it over storage of its choosing.
    """
    artifact = as_artifact(contract)
    block = describe(chain, address).deployment_block
    created = _federation(chain, address).events.FederationCreated
    # By block, because nodes drop their index of old transactions.
    mined = transactions_in(chain, block)
    for event in read_events(chain, created, block, block):
        creation = mined[event["transactionIndex"]]
        if not creation.get("to") and creation["input"].startswith(artifact.bytecode):
            return
    raise _foreign(address, artifact)


def check_stateless_code(chain: Chain, address: str, contract: str | Artifact) -> None:
    """Refuse a contract whose code is not what the artifact's constructor returns."""
    artifact = as_artifact(contract)
    expected = chain.rpc.ask("eth_call", {"data": artifact.bytecode}, "latest")
    if chain.rpc.ask("eth_getCode", address, "latest") != expected:
        raise _foreign(address, artifact)


def _federation(chain: Chain, address: str) -> Contract:
    return chain.contract("Federation", address)


def _check_size(size: int) -> None:
    if size > MAX_MANIFEST_BYTES:
        raise ChainError(f"the manifest has {size:,} bytes; the limit is {MAX_MANIFEST_BYTES:,}")


def _foreign(address: str, artifact: Artifact) -> ForeignCode:
    return ForeignCode(
        f"the contract at {address} is not the {artifact.name} that this version of Covey ships"
    )
