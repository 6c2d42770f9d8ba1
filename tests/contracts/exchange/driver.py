"""Drives an aggregator through Brownie, with made-up commitments and a verifier that accepts."""

from dataclasses import replace

import brownie
import networkx as nx
import pytest
from brownie.exceptions import VirtualMachineError
from eth_utils import keccak

from covey.client.chain.connection import Chain
from covey.client.exchange.contract import GAME_GAS, ExchangeContract
from covey.client.exchange.records import ExchangePhase
from covey.coalition.game.encoding import encode_edges, encode_localities
from tests.contracts.exchange.terms import TERMS, tallies

CIRCUIT = b"a circuit"
MANIFEST = b"a manifest"
BATCH_COMMITMENT = b"a batch commitment"
PROOF, FALSE_PROOF, NO_HINT = b"a proof", b"\xff", 0
TRUE_PAIRING = keccak(CIRCUIT + BATCH_COMMITMENT) + keccak(PROOF)
PIN = b"p" * 32


def refusal(function, *arguments, by):
    """The name of the error that a call reverts with, or None if it goes through."""
    try:
        function.call(*arguments, {"from": by})
    except VirtualMachineError as error:
        return error.revert_msg.partition(":")[0]
    return None


def model_of(party):
    return b"model of " + bytes.fromhex(party.address[2:])


def outputs_of(party):
    """Misses that depend on the party, with a signature of two neurons."""
    return tallies([int(party.address, 16) % 28, 1, 1, 0]) + bytes.fromhex(party.address[2:10])


def falsified(arguments):
    """The arguments of `prove`, with a false proof."""
    return *arguments[:-2], FALSE_PROOF, NO_HINT


class Driver:
    def __init__(self, verifier, game, circuit=CIRCUIT, **changes):
        self.organizer, *self.parties = brownie.accounts[:5]
        self.outsider = brownie.accounts[9]
        self.terms = replace(TERMS, **changes)
        self.contract = brownie.ExchangeAggregator.deploy(
            verifier,
            game,
            self.terms.to_settings(keccak(circuit)),
            keccak(MANIFEST),
            len(MANIFEST),
            {"from": self.organizer},
        )
        abi = [*self.contract.abi, *brownie.Partitions.abi]
        self.errors = {entry["name"] for entry in abi if entry["type"] == "error"}
        self.posted = {}  # each party's latest ProofPosted
        self.client = ExchangeContract(Chain(brownie.web3.provider.endpoint_uri), self.address)

    @property
    def address(self):
        return self.contract.address

    @property
    def status(self):
        return self.client.status()

    @property
    def position(self):
        status = self.status
        return status.round, status.phase

    def send(self, name, *arguments, by=None):
        sent = getattr(self.contract, name)(*arguments, {"from": by or self.organizer})
        if name == "prove":
            posted = sent.events["ProofPosted"]
            self.posted[posted["party"]] = posted
        return sent

    def refusal(self, name, *arguments, by=None):
        return refusal(getattr(self.contract, name), *arguments, by=by or self.organizer)

    def prepare(self):
        self.send("storeCircuit", CIRCUIT)
        self.send("publishManifest", 0, MANIFEST)
        self.send("admit", self.parties)
        for party in self.parties:
            self.send("register", PIN, "host:1", by=party)
        self.send("setGraph", self.graph())
        return self

    def graph(self, members=None, fresh_start=False):
        graph = nx.complete_graph(len(self.contract.members()) if members is None else members)
        return 2, 3, 0, fresh_start, encode_localities(graph), encode_edges(graph)

    def arguments(self, name, number, party=None):
        """What the step `name` takes in an honest round."""
        party = party or self.parties[0]
        rest = {
            "open": (False,),
            "commit": (model_of(party),),
            "postBatch": (BATCH_COMMITMENT, b"d" * 32, PIN),
            "acknowledge": (),
            "prove": (model_of(party), BATCH_COMMITMENT, outputs_of(party), PROOF, NO_HINT),
            "checkProofs": self.check_of([party])[1:],
            "partition": (GAME_GAS,),
            "reportMerged": (7,),
        }
        return number, *rest[name]

    def check_of(self, parties, budget=0, number=1):
        """What `checkProofs` takes for these parties. It makes up a proof for one that has none."""
        posted = [
            self.posted.get(party.address)
            or {"pending": (party, 0, 0, bytes(26)), "pairing": TRUE_PAIRING}
            for party in parties
        ]
        proofs = [tuple(one["pending"]) for one in posted]
        pairings = b"".join(bytes(one["pairing"]) for one in posted)
        return number, BATCH_COMMITMENT, proofs, pairings, budget

    def check_pending(self):
        status = self.status
        if parties := [*map(brownie.accounts.at, status.pending)]:
            self.send("checkProofs", *self.check_of(parties, number=status.round))

    def step(self, name, party=None):
        return self.send(name, *self.arguments(name, self.status.round, party), by=party)

    def finish_phase(self, absent=()):
        """Everyone who is awaited acts, but for `absent`, whose deadline then passes."""
        status = self.status
        steps = {
            ExchangePhase.OPEN: ["open"],
            ExchangePhase.CHALLENGE: ["postBatch"],
            ExchangePhase.PARTITION: ["partition"],
        }
        for name in steps.get(status.phase, []):
            self.send(name, *self.arguments(name, status.round))
        name = {ExchangePhase.COMMIT: "commit", ExchangePhase.PROVE: "prove"}.get(
            status.phase, "reportMerged"
        )
        for party in map(brownie.accounts.at, status.awaited):
            if party not in absent:
                self.send(name, *self.arguments(name, status.round, party), by=party)
        if status.phase == ExchangePhase.PROVE:
            self.check_pending()
        if any(party.address in status.awaited for party in absent):
            self.time_out()

    def run_to(self, phase, number=1):
        while self.position < (number, phase):
            if self.status.over:
                pytest.fail(f"the federation ended before round {number} reached {phase.name}")
            self.finish_phase()

    def reach_last_quarter(self):
        """Of the Prove phase."""
        left = self.status.deadline - brownie.chain[-1].timestamp
        brownie.chain.sleep(max(0, left - self.terms.durations.prove // 4 + 60))
        brownie.chain.mine()

    def pass_deadline(self):
        if not (status := self.status).overdue:
            brownie.chain.sleep(status.deadline - brownie.chain[-1].timestamp + 60)
            brownie.chain.mine()

    def time_out(self):
        self.pass_deadline()
        return self.send("advance", *self.position, by=self.outsider)
