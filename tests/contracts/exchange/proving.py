"""A federation whose parties hold random models and make real proofs, sent by the typed client."""

from dataclasses import replace

import networkx as nx
import numpy as np

from covey.client.chain.membership import Membership
from covey.client.exchange.contract import ExchangeContract
from covey.client.exchange.records import PostedBatch
from covey.client.exchange.terms import TallyLayout
from covey.coalition.game.rules import default_limits
from covey.prover.circuit.compile import compile_circuit
from covey.prover.circuit.cost import choose_column_power, estimate_gas
from covey.prover.circuit.encoding import encode_circuit
from covey.prover.network.outputs import SignatureRule
from covey.prover.proof.commitments import commit_model
from covey.prover.proof.data import commit_data
from covey.prover.proof.prover import prove_tallies
from covey.prover.tallies.probes import draw_probes
from covey.prover.tallies.scorecard import Scorecard
from covey.prover.tallies.task import Metric, Task
from tests.contracts.exchange.terms import TERMS
from tests.prover.networks import random_batch, random_model


class ProvingFederation:
    def __init__(self, organizer, parties, architecture, batch_size, srs_of_size, **artifacts):
        self.organizer, self.parties, self.rule = organizer, parties, SignatureRule()
        self.card = card = Scorecard(
            Task("class", architecture.classes), (Metric.BALANCED_ACCURACY,)
        )
        power = choose_column_power(architecture, batch_size, self.rule, None, card)
        self.circuit = compile_circuit(architecture, batch_size, power, self.rule, card)
        self.srs = srs_of_size(self.circuit.srs_size)
        rng = np.random.default_rng(0)
        self.batch = random_batch(architecture, batch_size, rng)
        self.labels = rng.integers(0, architecture.classes, batch_size, np.uint8)
        self.openings = {
            party: commit_model(self.srs, random_model(architecture, rng), power)
            for party in parties
        }
        terms = replace(
            TERMS,
            rounds=1,
            tallies=TallyLayout.of(card),
            probes=self.rule.probes,
            mismatch_bits=1,
        )
        encoded = encode_circuit(self.circuit, self.srs.tau_g2)
        self.contract = ExchangeContract.deploy(organizer, terms, encoded, b"{}", **artifacts)
        membership = Membership(organizer.chain, self.contract.address)
        membership.admit(organizer, [party.address for party in parties])
        for party in parties:
            membership.register(party, "localhost:1", b"f" * 32)
        graph = nx.complete_graph(len(parties))
        self.contract.set_graph(organizer, graph, default_limits(len(parties), 2))

    def run_to_proofs(self, number):
        contract = self.contract
        contract.open_round(self.organizer, number)
        for party, opening in self.openings.items():
            contract.commit(party, number, opening.commitment.encode())
        seed, circuit = contract.probe_seed(contract.round(number)), self.circuit
        self.probes = draw_probes(seed, circuit.architecture.input, self.rule.probes)
        examples = self.batch, self.labels, circuit.column_power, self.probes
        self.data = commit_data(self.srs, self.card.task, *examples)
        posted = PostedBatch(self.data.commitment, b"d" * 32, b"f" * 32)
        contract.post_batch(self.organizer, number, posted)

    def proof_arguments(self, number, party, context=None):
        context = context or self.contract.context(number, party.address)
        statement, proof = prove_tallies(
            self.srs, self.circuit, self.openings[party], self.data, context
        )
        return number, statement.model, statement.batch, statement.outputs, proof

    def send_proof(self, party, arguments):
        return self.contract.prove(party, *arguments, gas=2 * estimate_gas(self.circuit))
