"""A small federation with a real manifest and real proofs, played step by step in this process."""

import shutil

import networkx as nx
import numpy as np
from eth_account import Account

from covey.client.chain.artifacts import Artifact
from covey.client.chain.connection import Chain
from covey.client.chain.membership import Membership
from covey.client.chain.transactions import Sender
from covey.client.data.examples import RawData
from covey.client.data.schema import fit_schema
from covey.client.exchange.contract import ExchangeContract
from covey.client.exchange.plan import ProofTerms
from covey.client.exchange.terms import Durations, ExchangeTerms
from covey.client.project.manifest import Manifest
from covey.coalition.game.rules import Limits
from covey.prover.circuit.compile import compile_circuit
from covey.prover.circuit.cost import choose_column_power
from covey.prover.circuit.encoding import encode_circuit
from covey.prover.layers.linear import Linear
from covey.prover.network.architecture import Architecture
from covey.prover.network.outputs import SignatureRule
from covey.prover.proof.batch_opening import open_batch
from covey.prover.proof.commitments import commit_batch, commit_model
from covey.prover.proof.prover import prove
from scripts.build_artifacts import CONTRACTS, compile_contract
from tests.client.federations import skip_time
from tests.prover.networks import random_batch, random_model

BATCH, SALT, HOUR = 32, b"s" * 32, 3600


def altered(folder, contract, file, replacements):
    """`contract`, compiled after these replacements in `file`."""
    sources = shutil.copytree(CONTRACTS, folder / "contracts")
    text = (sources / file).read_text()
    for old, new in replacements.items():
        assert text.count(old) == 1
        text = text.replace(old, new)
    (sources / file).write_text(text)
    built = compile_contract(next(sources.rglob(f"{contract}.sol")))
    return Artifact(contract, built["abi"], built["bytecode"])


class Federation:
    def __init__(self, local, srs, classes=("a", "b", "c"), circuit_of=None, **artifacts):
        self.local, self.srs, self.rng = local, srs, np.random.default_rng(0)
        self.chain = Chain(local.url)
        self.organizer, *self.parties = (Sender(self.chain, Account.create()) for _ in range(5))
        local.fund(self.organizer.address)

        raw = RawData(self.rng.normal(size=(3, 4)), np.array(classes), tuple("wxyz"), "a table")
        schema, rule = fit_schema(raw), SignatureRule()
        layers = Linear(sources=(0,), neurons=5, relu=True), Linear(sources=(1,), neurons=3)
        self.architecture = Architecture(schema.encoding(), layers)
        self.power = choose_column_power(self.architecture, BATCH, rule, srs.size)
        proof = ProofTerms(architecture=self.architecture, column_power=self.power)
        self.circuit = (circuit_of or compile_circuit)(self.architecture, BATCH, self.power, rule)
        manifest = Manifest(protocol="exchange", data=schema)
        self.contract = ExchangeContract.deploy(
            self.organizer,
            ExchangeTerms(
                4, BATCH, 4, 3, "balanced", 0, 500_000, 32, 1, Durations(*[HOUR] * 6), bytes(32)
            ),
            encode_circuit(self.circuit, srs.tau_g2),
            manifest.with_terms(proof.model_dump(mode="json")).encode(),
            **artifacts,
        )
        self.address = self.contract.address
        self.membership = Membership(self.chain, self.address)
        self.admit(*self.parties)

    def admit(self, *parties, fresh_start=False):
        self.membership.admit(self.organizer, [party.address for party in parties])
        for party in parties:
            self.membership.register(party, "localhost:1", b"f" * 32)
        limits = Limits(2, 3, fresh_start=fresh_start)
        self.contract.set_graph(self.organizer, nx.complete_graph(4), limits)

    def fresh_batch(self):
        return random_batch(self.architecture, BATCH, self.rng)

    def play(self, batch=None, published=None, absent=None, liar=None, closing=False):
        """One round. `liar` claims the labels as its predictions."""
        contract, number = self.contract, self.contract.status().round
        batch = self.fresh_batch() if batch is None else batch
        labels = self.rng.integers(0, 3, BATCH, np.uint8).tobytes()
        commitment = commit_batch(self.srs, self.circuit, batch)
        seals = (
            contract.batch_seal(number, commitment, SALT),
            contract.label_seal(number, labels, SALT),
        )
        contract.open_round(self.organizer, number, *seals, closing)

        players, openings = [party for party in self.parties if party is not absent], {}
        for party in players:
            model = random_model(self.architecture, self.rng)
            openings[party] = commit_model(self.srs, model, self.power)
            contract.commit(party, number, openings[party].commitment.encode())
        if absent:
            self.let_the_deadline_pass()
        published = batch if published is None else published
        opening = open_batch(self.srs, self.circuit, published, commitment)
        contract.publish_batch(
            self.organizer, number, published.tobytes(), commitment, SALT, opening
        )

        for party in players:
            context = contract.context(number, party.address)
            claim, proof = prove(self.srs, self.circuit, openings[party], batch, context)
            outputs = labels + claim.outputs[BATCH:] if party is liar else claim.outputs
            contract.prove(party, number, claim.model, commitment, outputs, proof, 3_000_000)
        contract.reveal_labels(self.organizer, number, labels, SALT)
        contract.settle(self.organizer, number)
        for party in [] if closing else players:
            contract.report_merged(party, number, 7)

    def let_the_deadline_pass(self):
        skip_time(self.local, HOUR + 60)
        self.contract.advance(self.organizer, self.contract.status())
