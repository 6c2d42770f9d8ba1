"""Handing a proof to the verifier contract, in a transaction for each of its parts."""

from dataclasses import astuple
from typing import NamedTuple, Protocol

from eth_account import Account
from web3.contract.contract import Contract

from covey.client.chain.artifacts import Artifact, load_artifact
from covey.client.chain.connection import Chain
from covey.client.chain.manifest import check_stateless_code
from covey.client.chain.transactions import Sender
from covey.client.devnet.chain import LocalChain
from covey.client.standalone.verifying import Verified
from covey.client.version_1.federation import released
from covey.prover.circuit.fitting import FRAMING_BYTES
from covey.prover.limits import USUAL_TRANSACTION_BYTES
from covey.prover.proof.statement import Statement
from covey.prover.proof.transcript import keccak

_PART_BYTES = 2 * 24_555  # two contracts' code, for 11M gas


class Accepted(Protocol):
    """What `verify` or `verify_evaluation` returned."""

    @property
    def proofs(self) -> list[tuple[Statement, bytes]]: ...


class Sent(NamedTuple):
    """The transactions' gas and number, without deployments, and any store of circuits."""

    gas: int
    transactions: int
    circuit_store: str | None


def verify_on_chain(
    verified: Accepted, sender: Sender, verifier: str | None = None, store: str | None = None
) -> Sent:
    """Send each proof to the verifier. A contract whose address is not given is deployed first.

    A circuit that is too long to go with its proof is put into a `CircuitStore`, once.
    A proof of version 1 goes to the verifier that release 0.1.0 shipped.
    """
    is_old = isinstance(verified, Verified) and verified.version == 1
    artifact = released("Verifier") if is_old else load_artifact("Verifier")
    contract, receipts = _contract(sender, artifact, verifier), []
    for statement, proof in verified.proofs:
        context, circuit, *rest = arguments = *astuple(statement), proof
        if FRAMING_BYTES + sum(map(len, arguments)) > USUAL_TRANSACTION_BYTES:
            keeper = _contract(sender, load_artifact("CircuitStore"), store)
            store, parts = keeper.address, _parts(circuit)
            for digest, part in dict(parts).items():
                if not sender.chain.call(keeper.functions.has(digest)):
                    receipts.append(sender.send(digest.hex(), keeper.functions.store(part)))
            digests = [digest for digest, _ in parts]
            call = keeper.functions.verify(contract.address, context, digests, *rest)
        elif is_old:
            call = contract.functions.verify(*arguments)
        else:
            hinted = contract.functions.verifyWithHint
            call = hinted(*arguments, sender.chain.call(hinted(*arguments, 0)))
        receipts.append(sender.send(f"verify/{keccak(proof).hex()}", call))
    return Sent(sum(receipt["gasUsed"] for receipt in receipts), len(receipts), store)


def verify_on_local_chain(verified: Accepted, engine: str = "anvil") -> Sent:
    """Do what `verify_on_chain` does, on a chain that is started for it and thrown away."""
    account = Account.create()
    with LocalChain(engine, fund=[account.address]) as local:
        sent = verify_on_chain(verified, Sender(Chain(local.url), account))
    return sent._replace(circuit_store=None)


def _contract(sender: Sender, artifact: Artifact, address: str | None) -> Contract:
    if address is None:
        return sender.deploy(keccak(artifact.bytecode.encode()).hex(), artifact)
    check_stateless_code(sender.chain, address, artifact)
    return sender.chain.contract(artifact, address)


def _parts(circuit: bytes) -> list[tuple[bytes, bytes]]:
    """The hash and the bytes of each part that one transaction stores."""
    parts = (circuit[start : start + _PART_BYTES] for start in range(0, len(circuit), _PART_BYTES))
    return [(keccak(part), part) for part in parts]
