"""Handing a proof to the verifier contract, in a transaction for each of its parts."""

from dataclasses import astuple
from typing import Protocol

from eth_account import Account

from covey.client.chain.connection import Chain
from covey.client.chain.manifest import check_stateless_code
from covey.client.chain.transactions import Sender
from covey.client.devnet.chain import LocalChain
from covey.prover.proof.statement import Statement
from covey.prover.proof.transcript import keccak


class Accepted(Protocol):
    """What `verify` or `verify_evaluation` returned."""

    @property
    def proofs(self) -> list[tuple[Statement, bytes]]: ...


def verify_on_chain(verified: Accepted, sender: Sender, verifier: str | None = None) -> int:
    """Send each proof to the verifier, and sum their gas. Without an address, deploy one first."""
    if verifier is None:
        contract = sender.deploy("verifier", "Verifier")
    else:
        check_stateless_code(sender.chain, verifier, "Verifier")
        contract = sender.chain.contract("Verifier", verifier)
    gas = 0
    for statement, proof in verified.proofs:
        call = contract.functions.verify(*astuple(statement), proof)
        gas += sender.send(f"verify/{keccak(proof).hex()}", call)["gasUsed"]
    return gas


def verify_on_local_chain(verified: Accepted, engine: str = "anvil") -> int:
    """Do what `verify_on_chain` does, on a chain that is started for it and thrown away."""
    account = Account.create()
    with LocalChain(engine, fund=[account.address]) as local:
        return verify_on_chain(verified, Sender(Chain(local.url), account))
