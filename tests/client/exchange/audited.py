"""A small federation with a real manifest and real proofs, played step by step in this process."""

import shutil
from dataclasses import replace

import networkx as nx
import numpy as np
from eth_account import Account

from covey.client.base.state import StateFolder
from covey.client.chain.artifacts import Artifact
from covey.client.chain.connection import Chain
from covey.client.chain.membership import Membership
from covey.client.chain.transactions import Sender
from covey.client.data.examples import RawData
from covey.client.data.schema import fit_schema
from covey.client.exchange.batches import BATCHES, BlindedBatch
from covey.client.exchange.contract import ExchangeContract
from covey.client.exchange.plan import Plan, ProofTerms, round_circuit, slice_terms
from covey.client.exchange.records import PostedBatch
from covey.client.exchange.terms import Durations, ExchangeTerms, TallyLayout
from covey.client.federation.architecture import without_scales
from covey.client.peers.store import digest_of
from covey.client.project.folder import Deployment
from covey.client.project.manifest import Manifest
from covey.client.project.scaffold import write_project
from covey.coalition.game.rules import Limits
from covey.prover.circuit.cost import choose_column_power
from covey.prover.circuit.encoding import encode_circuit
from covey.prover.kzg.srs_file import save_srs
from covey.prover.layers.linear import Linear
from covey.prover.network.architecture import Architecture
from covey.prover.network.outputs import SignatureRule
from covey.prover.proof.commitments import commit_model
from covey.prover.proof.prover import prove_tallies
from covey.prover.tallies.scorecard import Scorecard
from covey.prover.tallies.task import Metric
from scripts.build_artifacts import CONTRACTS, compile_contract
from tests.client.federations import skip_time
from tests.prover.networks import random_batch, random_model

BATCH, HOUR = 32, 3600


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
    def __init__(
        self, local, srs, classes=("a", "b", "c"), circuit_of=None, slice_size=0, **artifacts
    ):
        self.local, self.srs, self.rng = local, srs, np.random.default_rng(0)
        self.chain = Chain(local.url)
        self.organizer, *self.parties = (Sender(self.chain, Account.create()) for _ in range(5))
        local.fund(self.organizer.address)

        raw = RawData(self.rng.normal(size=(3, 4)), np.array(classes), tuple("wxyz"), "a table")
        schema, rule = fit_schema(raw), SignatureRule()
        layers = Linear(sources=(0,), neurons=5, relu=True), Linear(sources=(1,), neurons=3)
        self.architecture = without_scales(Architecture(schema.centred_encoding(), layers))
        card = Scorecard(schema.task, (Metric.ACCURACY, Metric.BALANCED_ACCURACY))
        self.power = choose_column_power(self.architecture, BATCH, rule, srs.size, card)
        sizes = self.architecture, BATCH, self.power, rule, card
        self.circuit = round_circuit(*sizes, slice_size)
        stored = circuit_of(*sizes) if circuit_of else self.circuit
        slices, slice_circuit = slice_terms(self.circuit, srs.tau_g2)
        self.manifest, self.files = Manifest(protocol="exchange", data=schema), []
        durations = Durations(*[HOUR] * 5)
        terms = ExchangeTerms(
            4, TallyLayout.of(card), 0, 500_000, 32, 1, durations, bytes(32), slices
        )
        self.plan = Plan(terms, card, self.circuit, srs.tau_g2)
        proof = ProofTerms.of(self.circuit, card).model_dump(mode="json")
        self.contract = ExchangeContract.deploy(
            self.organizer,
            terms,
            encode_circuit(stored, srs.tau_g2),
            self.manifest.with_terms(proof).encode(),
            slice_circuit,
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

    def members_project(self, folder):
        """A project with the schema, the set-up, and the batches so far."""
        project = write_project(folder, {"chain": {"url": self.local.url}}, "")
        place = {"chain_id": self.chain.chain_id, "contract": self.address}
        deployment = Deployment(**place, private=self.manifest.private())
        project.deployment_file.write_text(deployment.model_dump_json())
        save_srs(self.srs, folder / "setup.srs")
        with StateFolder(project.state_path(self.parties[0].address)) as state:
            for content in self.files:
                BATCHES.put(state, content)
        return project

    def fresh_batch(self):
        return random_batch(self.architecture, BATCH, self.rng)

    def run_to_proofs(self, inputs=None, delivered=None, absent=None, closing=False):
        """Open a round, commit and post a batch. Returns each player's opening, and the batch's."""
        contract, number = self.contract, self.contract.status().round
        inputs = self.fresh_batch() if inputs is None else inputs
        batch = BlindedBatch.of(self.plan, inputs, self.rng.integers(0, 3, BATCH))
        contract.open_round(self.organizer, number, closing)

        players, openings = [party for party in self.parties if party is not absent], {}
        for party in players:
            model = random_model(self.architecture, self.rng)
            openings[party] = commit_model(self.srs, model, self.power)
            contract.commit(party, number, openings[party].commitment.encode())
        if absent:
            self.let_the_deadline_pass()
        data = batch.commit(self.plan, self.srs, contract.probe_seed(contract.round(number)))
        self.files.append(
            replace(batch, inputs=inputs if delivered is None else delivered).encode()
        )
        posted = PostedBatch(data.commitment, digest_of(self.files[-1]), b"f" * 32)
        contract.post_batch(self.organizer, number, posted)
        return openings, data

    def play(self, inputs=None, delivered=None, absent=None, liar=None, closing=False, silent=()):
        """One round. `liar` claims to have missed nothing, and `silent` parties send no proof."""
        contract, number = self.contract, self.contract.status().round
        openings, data = self.run_to_proofs(inputs, delivered, absent, closing)
        players = [party for party in openings if party not in silent]
        for party in players:
            context = contract.context(number, party.address)
            claim, proof = prove_tallies(self.srs, self.circuit, openings[party], data, context)
            outputs = bytes(5) + claim.outputs[5:] if party is liar else claim.outputs
            contract.prove(party, number, claim.model, claim.batch, outputs, proof, 3_000_000)
        contract.check_proofs(self.organizer, number)
        if silent or contract.status().pending:
            self.let_the_deadline_pass()
        contract.settle(self.organizer, number)
        placed = contract.round(number).coalitions
        for party in players:
            if party.address in placed:
                contract.report_merged(party, number, 7)

    def let_the_deadline_pass(self):
        skip_time(self.local, HOUR + 60)
        self.contract.advance(self.organizer, self.contract.status())
