"""Puts one proof before both verifiers."""

from contextlib import contextmanager
from dataclasses import astuple, dataclass, replace

import pytest
from eth_account import Account

from covey.client.chain.connection import Chain
from covey.client.chain.errors import Reverted
from covey.client.chain.transactions import Sender
from covey.client.devnet.chain import LocalChain
from covey.prover.circuit.circuit import Circuit
from covey.prover.limits import MAX_TRANSACTION_GAS
from covey.prover.proof.statement import InvalidProof, Statement
from covey.prover.proof.verifier import verify

# How each verifier refuses: Python's message, and the contract's error.
FALSE = "does not show", "InvalidProof"
UNREDUCED = "not below the modulus", "ScalarOutOfRange"
NO_POINT = "not a point", "PrecompileFailed"
MULTIPLIER = "24 bits", "MultiplierOutOfRange"
LENGTH = "wrong length|takes \\d+ bytes|cut short|trailing", "WrongLength"


@dataclass(frozen=True)
class Proved:
    circuit: Circuit
    statement: Statement
    proof: bytes

    def stating(self, **changes):
        """The same proof, offered for another statement."""
        return replace(self, statement=replace(self.statement, **changes))

    def with_bytes(self, at, data):
        return replace(self, proof=self.proof[:at] + data + self.proof[at + len(data) :])

    @property
    def arguments(self):
        return *astuple(self.statement), self.proof


class Verifiers:
    def __init__(self, srs, sender):
        self.srs, self.sender = srs, sender
        self.contract = sender.deploy("verifier", "Verifier")

    def in_python(self, proved):
        verify(proved.circuit, self.srs.tau_g2, proved.statement, proved.proof)

    def on_chain(self, proved, gas=MAX_TRANSACTION_GAS):
        self.contract.functions.verify(*proved.arguments).call({"gas": gas})

    def accept(self, proved):
        self.in_python(proved)
        self.on_chain(proved)

    def reject(self, proved, reason=FALSE):
        message, error = reason
        with pytest.raises(InvalidProof, match=message):
            self.in_python(proved)
        with pytest.raises(Reverted, match=error):
            self.on_chain(proved)

    def stop(self, cheat, *relations):
        """The cheat is rejected, and it would be accepted but for these relations."""
        self.reject(cheat.prove(self.srs))
        self.accept(cheat.prove(self.srs, without=relations))

    def gas(self, proved):
        hinted = self.contract.functions.verifyWithHint
        call = hinted(*proved.arguments, hinted(*proved.arguments, 0).call())
        return self.sender.send(proved.proof[:32].hex(), call, MAX_TRANSACTION_GAS)["gasUsed"]


@contextmanager
def both_verifiers(srs):
    account = Account.create()
    with LocalChain("anvil", [account.address]) as local:
        yield Verifiers(srs, Sender(Chain(local.url), account))
