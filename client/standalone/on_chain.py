"""Handing a proof to the verifier contract, in a transaction."""

from typing import Protocol

from eth_account import Account

from covey.client.chain.connection import Chain
from covey.client.chain.manifest import check_stateless_code
from covey.client.chain.transactions import Sender
from covey.client.devnet.chain import LocalChain
from covey.prover.proof.statement import Statement


class Accepted(Protocol):
    """What `verify` or `verify_evaluation` returned."""

    @property
    def statement(self) -> Statement: ...

    @property
    def messages(self) -> bytes: ...


def verify_on_chain(verified: Accepted, sender: Sender, verifier: str | None = None) -> int:
    """Send the proof to the verifier, and give its gas. Without an address, deploy one first."""
    if verifier is None:
        contract = sender.deploy("verifier", "Verifier")
    else:
        check_stateless_code(sender.chain, verifier, "Verifier")
        contract = sender.chain.contract("Verifier", verifier)
    given = verified.statement
    call = contract.functions.verify(
        given.context, given.circuit, given.model, given.batch, given.outputs, verified.messages
    )
    return sender.send(f"verify/{given.context.hex()}", call)["gasUsed"]


def verify_on_local_chain(verified: Accepted, engine: str = "anvil") -> int:
    """Do what `verify_on_chain` does, on a chain that is started for it and thrown away."""
    account = Account.create()
    with LocalChain(engine, fund=[account.address]) as local:
        return verify_on_chain(verified, Sender(Chain(local.url), account))
