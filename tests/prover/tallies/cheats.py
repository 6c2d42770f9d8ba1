"""A prover of tallies that changes one tensor, lets the later ones follow, and publishes that."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np

from covey.prover.bn254.curve import encode_point
from covey.prover.bn254.field import to_vector
from covey.prover.circuit.compile import compile_circuit
from covey.prover.circuit.encoding import encode_circuit
from covey.prover.circuit.network import constrain_network
from covey.prover.constraints.relations import PublicTerm, Section
from covey.prover.network.inference import run
from covey.prover.network.outputs import NO_SIGNATURE
from covey.prover.proof import witness
from covey.prover.proof.commitments import commit_model, split_model
from covey.prover.proof.data import commit_data
from covey.prover.proof.prover import prove_memory
from covey.prover.proof.statement import Statement
from tests.prover.proof.cheats import CONTEXT, without_relations
from tests.prover.proof.verifiers import Proved


class TallyCheat:
    """`changes` maps a tensor's name to a function that edits its true values in place."""

    def __init__(self, srs, model, inputs, labels, card, weight_power=None, column_power=10):
        architecture = model.architecture
        self.circuit = compile_circuit(
            architecture, len(inputs), column_power, NO_SIGNATURE, card, weight_power
        )
        self.opening = commit_model(srs, model, self.circuit.weight_power)
        self.data = commit_data(srs, card.task, inputs, labels, column_power)
        self.model, self.trace = self.opening.commitment.stated(card), run(model, inputs)
        self.multipliers, *_ = split_model(
            architecture, self.circuit.weight_power, self.model, card
        )
        sheet = constrain_network(architecture, self.circuit.data, NO_SIGNATURE, card)
        self.relations = {found.name: found for found in sheet.builder.relations}
        self.prefix = f"{architecture.last}."
        self.changes, self.added_to_outputs, self.codes = {}, {}, {}
        self.zero_helpers = False  # for sorted copies: they add up to zero whatever is sorted

    def memory(self):
        circuit = replace(
            self.circuit,
            privates=tuple(self._changed(found, "recipe") for found in self.circuit.privates),
            derived=tuple(self._changed(found, "compute") for found in self.circuit.derived),
        )
        cells, address = self.data.cells.codes.copy(), circuit.layout.batch_address
        batch = replace(self.data.cells, address=address, codes=cells, buckets={})
        memory = witness.assign(circuit, self.opening, batch, self.trace)
        read = witness.reader(circuit, memory, self.multipliers)
        for tensor in circuit.data.labels:
            self.changes.get(tensor.name, id)(read.cells(tensor))
        witness.derive(circuit, memory, self.multipliers)
        if self.codes:  # the data's bytes that stand for other numbers
            values = to_vector(self.codes.get(code, code) for code in range(256))
            memory.pieces[1] = replace(batch, values=values)
        return memory, read

    def outputs(self):
        """What the changed witness gives, or None if that cannot be published."""
        (_, read), numbers = self.memory(), []
        for name, relation in self.relations.items():
            if name.endswith("published"):
                terms = [term for term in relation.terms if not isinstance(term, PublicTerm)]
                found = read.terms(relation.free, terms)
                found[-1] += self.added_to_outputs.get(name.removeprefix(self.prefix), 0)
                numbers += found.tolist()
        width = self.circuit.scorecard.width
        if all(0 <= number < 256**width for number in numbers):
            return b"".join(number.to_bytes(width) for number in numbers)
        return None

    def prove(self, srs, without=()):
        named = [
            self.prefix + name if name not in self.circuit.relations else name for name in without
        ]
        circuit = replace(without_relations(self.circuit, named), derived=())
        memory, _ = self.memory()
        points = memory.commit(srs, circuit.layout.sections[Section.BATCH], self.data.blinders)
        batch, encoded = b"".join(map(encode_point, points)), encode_circuit(circuit, srs.tau_g2)
        statement = Statement(CONTEXT, encoded, self.model, batch, self.outputs())
        fractions, quotients = witness.fractions_at, witness.quotients

        def true_fractions(beta, keys):
            is_data = len(calls) == len(circuit.lookups) - 1
            calls.append(keys)
            return fractions(beta, [self.codes.get(key, key) if is_data else key for key in keys])

        def helpers(above, below):
            return quotients([0] * len(above) if self.zero_helpers else above, below)

        calls = []
        with patch.multiple(witness, fractions_at=true_fractions, quotients=helpers):
            blinders = self.opening.blinders, self.data.blinders
            return Proved(
                circuit, statement, prove_memory(srs, circuit, statement, memory, *blinders)
            )

    def _changed(self, found, field):
        change = self.changes.get(found.name.removeprefix(self.prefix))

        def compute(known):
            values = np.array(getattr(found, field)(known), np.int64 if field == "recipe" else "O")
            change(values)
            return values

        return replace(found, **{field: compute}) if change else found


def adding(amount, place=0):
    def change(values):
        values.flat[place] += amount

    return change


def setting(number, place=0):
    def change(values):
        values.flat[place] = number

    return change
