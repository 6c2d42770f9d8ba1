"""The contract that holds the members' declarations and closing proofs (SiteResults.sol), typed."""

from collections.abc import Sequence
from typing import NamedTuple

from covey.client.chain.connection import Chain
from covey.client.chain.logs import read_events
from covey.client.chain.transactions import Sender
from covey.client.relay.moment import NO_HASH, Moment, act, bound_hash
from covey.prover.proof.statement import Statement


class Declaration(NamedTuple):
    """What a member says of its data when it joins. `examples` is 0 for the usual weight."""

    examples: int
    votes: bool
    sealed_examples: int = 0
    seal: bytes = NO_HASH


class SitesContract:
    def __init__(self, chain: Chain, address: str, deployment_block: int) -> None:
        self._keys: dict[str, bytes] = {}
        self._first_block = deployment_block
        self._chain, self.contract = chain, chain.contract("SiteResults", address)
        self._functions = self.contract.functions

    def declaration(self, member: str) -> Declaration | None:
        first_round, *declared = self._chain.call(self._functions.site(member))
        return Declaration(*declared) if first_round else None

    def sum_keys(self, members: Sequence[str]) -> list[bytes]:
        """The public keys of members that have enrolled. They never change."""
        if not self._keys.keys() >= set(members):
            for event in read_events(self._chain, self.contract.events.Enrolled, self._first_block):
                self._keys[event["args"]["member"]] = b"".join(event["args"]["sumKey"])
        return [self._keys[member] for member in members]

    def circuit_hash(self, examples: int) -> bytes:
        return bytes(self._chain.call(self._functions.circuit(examples)))

    def context(self, member: str) -> bytes:
        """What a member's closing proof is bound to."""
        return bound_hash(self._chain, self.contract, address=member)

    def enrol(self, sender: Sender, declaration: Declaration, sum_key: bytes) -> None:
        sender.send("enrol", self._functions.enrol(*declaration, [sum_key[:32], sum_key[32:]]))

    def report_collected(self, sender: Sender, moment: Moment, commitment: bytes) -> None:
        act(sender, moment, self._functions.reportCollected(moment.round, commitment))

    def prove_result(self, sender: Sender, moment: Moment, stated: Statement, proof: bytes) -> None:
        parts = stated.circuit, stated.model, stated.batch, stated.outputs, proof
        act(sender, moment, self._functions.proveResult(moment.round, *parts))

    def withhold_result(self, sender: Sender, moment: Moment) -> None:
        act(sender, moment, self._functions.withholdResult(moment.round))
