"""A federation whose parties hold random models and make real proofs, sent by the typed client."""

from dataclasses import replace

import networkx as nx
import numpy as np

from covey.client.chain.membership import Membership
from covey.client.exchange.contract import ExchangeContract
from covey.coalition.game.rules import default_limits
from covey.prover.circuit.compile import compile_circuit
from covey.prover.circuit.cost import choose_column_power, estimate_gas
from covey.prover.circuit.encoding import encode_circuit
from covey.prover.network.outputs import SignatureRule
from covey.prover.proof.commitments import commit_batch, commit_model
from covey.prover.proof.prover import prove
from tests.contracts.exchange.terms import TERMS
from tests.prover.networks import random_batch, random_model

SALT = b"s" * 32


class ProvingFederation:
    def __init__(self, organizer, parties, architecture, batch_size, srs_of_size, **artifacts):
        self.organizer, self.parties, self.rule = organizer, parties, SignatureRule()
        power = choose_column_power(architecture, batch_size, self.rule)
        self.circuit = compile_circuit(architecture, batch_size, power, self.rule)
        self.srs = srs_of_size(self.circuit.srs_size)
        rng = np.random.default_rng(0)
        self.batch = random_batch(architecture, batch_size, rng)
        self.batch_commitment = commit_batch(self.srs, self.circuit, self.batch)
        self.labels = rng.integers(0, architecture.classes, batch_size, np.uint8)
        self.openings = {
            party: commit_model(self.srs, random_model(architecture, rng), power)
            for party in parties
        }
        terms = replace(
            TERMS,
            rounds=1,
            batch_size=batch_size,
            input_size=self.batch[0].size,
            classes=architecture.classes,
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
        batch_seal = contract.batch_seal(number, self.batch_commitment, SALT)
        label_seal = contract.label_seal(number, self.labels.tobytes(), SALT)
        contract.open_round(self.organizer, number, batch_seal, label_seal)
        for party, opening in self.openings.items():
            contract.commit(party, number, opening.commitment.encode())
        inputs = self.batch.tobytes()
        contract.publish_batch(self.organizer, number, inputs, self.batch_commitment, SALT)

    def proof_arguments(self, number, party, context=None):
        context = context or self.contract.context(number, party.address)
        statement, proof = prove(self.srs, self.circuit, self.openings[party], self.batch, context)
        return number, statement.model, statement.batch, statement.outputs, proof

    def send_proof(self, party, arguments):
        return self.contract.prove(party, *arguments, gas=2 * estimate_gas(self.circuit))

    def settle(self, number):
        self.contract.reveal_labels(self.organizer, number, self.labels.tobytes(), SALT)
        self.contract.settle(self.organizer, number)
