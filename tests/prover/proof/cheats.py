"""A prover that changes its witness at will, and then follows the protocol faithfully."""

from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np

from covey.prover.bn254.field import R, random_scalar, to_ints, to_vector
from covey.prover.circuit.circuit import ROW
from covey.prover.circuit.compile import MIN_COLUMN_POWER, compile_circuit
from covey.prover.circuit.encoding import encode_circuit
from covey.prover.circuit.lookups import LookupTensors
from covey.prover.constraints.relations import Scalar, Section
from covey.prover.layers.base import Parameters
from covey.prover.layers.rescale import saturate
from covey.prover.network.inference import evaluation_of, outputs_of, run, run_layer
from covey.prover.network.model import IntegerModel
from covey.prover.network.outputs import NO_SIGNATURE
from covey.prover.network.weights import block, weight_cells
from covey.prover.proof import product_check, witness
from covey.prover.proof.commitments import ModelCommitment, ModelOpening, batch_piece, commit_model
from covey.prover.proof.factors import padded_shape, pointwise_table
from covey.prover.proof.memory import Memory, Piece
from covey.prover.proof.prover import prove, prove_memory
from covey.prover.proof.statement import Statement
from tests.prover.networks import random_batch, random_model
from tests.prover.proof.verifiers import Proved

CONTEXT = bytes(range(32))
RANGE = "range sum"  # the relation that stops a cell which is no byte


def honest(srs, model, batch, rule=NO_SIGNATURE, column_power=MIN_COLUMN_POWER, context=CONTEXT):
    circuit = compile_circuit(model.architecture, len(batch), column_power, rule)
    opening = commit_model(srs, model, column_power)
    return Proved(circuit, *prove(srs, circuit, opening, batch, context))


def model_of(architecture, parameters, multiplier=1 << 16):
    """From (weights, bias) by node, each broadcast to its shape. By default nothing is scaled."""

    def filled(shape, weights, bias):
        rows = np.broadcast_to(weights, (shape[0], np.prod(shape[1:])))
        return Parameters(rows.reshape(shape).astype(np.int8), np.full(shape[0], bias, np.int32))

    shapes, counts = architecture.weight_shapes, architecture.multiplier_counts
    return IntegerModel(
        architecture,
        {node: filled(shape, *parameters[node]) for node, shape in shapes.items()},
        {node: (multiplier,) * count for node, count in counts.items()},
        (1.0,) * len(architecture.shapes),
    )


def batch_of(*inputs):
    return np.array(inputs, np.uint8).reshape(len(inputs), -1, 1, 1)


class Cheat:
    """Honest until told otherwise. Change the trace first, then the outputs and single cells."""

    def __init__(self, model, batch, rule=NO_SIGNATURE, column_power=MIN_COLUMN_POWER):
        self.model, self.batch = model, batch
        self.circuit = compile_circuit(model.architecture, len(batch), column_power, rule)
        self.trace = run(model, batch)
        self.outputs = outputs_of(model.architecture, self.trace, rule)
        self.multipliers = model.multipliers
        self.blinders = [random_scalar() for _ in self._columns(Section.WEIGHTS).numbers]
        self._forged = {}
        self.cells = {}  # by address: any scalar
        self.true_helpers = True  # else each helper is that of a key which is in the table
        self.reads_padding = False  # whether its pointwise products take in the padding's cells

    @classmethod
    def random(cls, architecture, batch_size=3, rule=NO_SIGNATURE, seed=0):
        rng = np.random.default_rng(seed)
        model = random_model(architecture, rng)
        return cls(model, random_batch(architecture, batch_size, rng), rule)

    def claim(self, node, *, wide=None, output=None):
        """Say that the node computed this, and run the later layers honestly from there."""
        architecture, trace = self.model.architecture, self.trace
        if wide is not None:
            trace[node] = replace(trace[node], wide=wide)
            output = saturate(wide) if architecture.is_rescaled(node) else None
        if output is not None:
            trace[node] = replace(trace[node], output=output)
        for later in range(node + 1, architecture.last + 1):
            layer = architecture.nodes[later]
            known = zip(layer.sources, trace[later].inputs, strict=True)
            inputs = [trace[source].output if source else batch for source, batch in known]
            trace[later] = run_layer(self.model, later, layer, inputs)
        self.outputs = outputs_of(architecture, trace, self.circuit.signature_rule)

    def add_to_sum(self, node, index, amount):
        wide = self.trace[node].wide.copy()
        wide[index] += amount * self.model.multipliers.get(node, (1,))[0]
        self.claim(node, wide=wide)

    def claim_output(self, node, index, value):
        output = self.trace[node].output.astype(np.uint8 if 0 <= value < 256 else np.int16)
        output[index] = value
        self.claim(node, output=output)
        self.put(f"{node}.output", index, value)

    def forge(self, name, index, change):
        """Change one number of a layer of gadgets. Its other hints, and later layers, follow."""
        node, _, hint = name.partition(".")
        node, inputs = int(node), self.trace[int(node)].inputs
        layer = self.model.architecture.nodes[node]
        forged = self._forged.setdefault(node, {})

        def evaluated():
            evaluation, output = evaluation_of(self.model, node, layer, inputs)
            return replace(evaluation, found=dict(forged), shortcuts={}), output

        evaluation, _ = evaluated()
        limb = next(limb for limb, found in evaluation.hints.items() if found.name == hint)
        forged[hint] = evaluation.hint(limb).copy()
        forged[hint][index] += change
        evaluation, output = evaluated()
        hints = {found.name: evaluation.hint(limb) for limb, found in evaluation.hints.items()}
        self.trace[node] = replace(self.trace[node], hints=hints)
        self.claim(node, output=evaluation.value(output))

    def get(self, name, index):
        private = self._private(name)
        return int(private.recipe(self.trace[private.layer])[index])

    def put(self, name, index, value):
        """Set a number of the witness. Its top limb takes whatever does not fit, or the sign."""
        *lower, top = self._private(name).limbs
        for limb in lower:
            value, byte = divmod(value, 256)
            self.put_cell(limb.name, index, byte)
        self.put_cell(top.name, index, value)

    def put_cell(self, tensor_name, index, value):
        self.cells[self.address(tensor_name, index)] = value

    def address(self, tensor_name, index):
        addresses = self.circuit.layout.addresses
        tensor = next(tensor for tensor in addresses if tensor.name == tensor_name)
        return addresses[tensor] + int(np.ravel_multi_index(index, tensor.padded_shape))

    def memory(self):
        """A cell that is no byte gets a code that no other cell uses."""
        power = self.circuit.column_power
        weights = Piece(0, weight_cells(self.model, power))
        opening = ModelOpening(self.model, power, (), None, weights)
        batch = batch_piece(self.circuit, self.batch)
        ranged, batch = witness.assign(self.circuit, opening, batch, self.trace).pieces
        values, cells = list(range(256)), self._overflowing_hints() | self.cells
        for address, value in sorted(cells.items(), key=lambda cell: cell[1] not in values):
            code = value
            if value not in range(256) and value in values:
                code = values.index(value)
            elif value not in range(256):
                code = np.setdiff1d(np.arange(1, 256), ranged.codes)[-1]
                values[code] = value
            piece = ranged if address < ranged.end else batch
            piece.codes[address - piece.address] = code
        return Memory(power, [Piece(0, ranged.codes, to_vector(values)), batch])

    def statement(self, srs):
        """The statement whose commitments are those of the changed cells."""
        memory, batch_columns = self.memory(), self._columns(Section.BATCH)
        columns = memory.commit(srs, self._columns(Section.WEIGHTS), self.blinders)
        batch = memory.commit(srs, batch_columns, [0] * batch_columns.count)
        return Statement(
            context=CONTEXT,
            circuit=encode_circuit(self.circuit, srs.tau_g2),
            model=ModelCommitment(self.multipliers, self.model.scales, tuple(columns)).encode(),
            batch=b"".join(x.to_bytes(32) + y.to_bytes(32) for x, y in batch),
            outputs=self.outputs.encode(),
        )

    def prove(self, srs, without=(), **stated):
        """`without` names relations to leave out, and `stated` replaces public values."""
        circuit = without_relations(self.circuit, without)
        stated = {"circuit": encode_circuit(circuit, srs.tau_g2), **stated}
        statement = replace(self.statement(srs), **stated)
        helpers = _true_helpers if self.true_helpers else witness.helper_pieces
        table = pointwise_table if self.reads_padding else _table_without_padding
        with (
            patch.object(witness, "helper_pieces", helpers),
            patch.object(product_check, "pointwise_table", table),
        ):
            proof = prove_memory(srs, circuit, statement, self.memory(), tuple(self.blinders))
        return Proved(circuit, statement, proof)

    def _overflowing_hints(self):
        """The top limb of each hint that a forgery has made negative, or too large."""
        cells = {}
        for private in self.circuit.privates:
            if private.layer in self._forged:
                tops = private.recipe(self.trace[private.layer]) >> 8 * (len(private.limbs) - 1)
                for index in np.argwhere((tops < 0) | (tops > 255)):
                    cells[self.address(private.limbs[-1].name, index)] = int(tops[*index])
        return cells

    def _private(self, name):
        return next(private for private in self.circuit.privates if private.name == name)

    def _columns(self, section):
        return self.circuit.layout.sections[section]


def without_relations(circuit, names):
    """The same circuit, in which the named relations read 0 = 0."""
    numbers = {circuit.relations.index(name) for name in names}

    def silenced(terms, zero):
        return tuple(
            replace(at, coefficient=zero) if at.relation in numbers else at for at in terms
        )

    return replace(
        circuit,
        products=silenced(circuit.products, Scalar(0)),
        linear_terms=silenced(circuit.linear_terms, Scalar(0)),
        public_sums=silenced(circuit.public_sums, 0),
        table_sums=tuple(at for at in circuit.table_sums if at.relation not in numbers),
    )


def _table_without_padding(memory, reading):
    """The factor as the verifiers read it. The honest prover takes its padding to be zero."""
    live = np.zeros(padded_shape(reading), np.uint8)
    live[tuple(slice(axis.cells.size) for axis in reading.axes)] = 1

    def read(address, cells):
        codes, values = memory.read(address, cells)
        return codes * live.ravel(), values

    return pointwise_table(SimpleNamespace(read=read), reading)


def _true_helpers(circuit, memory, beta):
    """`key / (beta + key)` for the key that each cell really has, in the table or not."""
    addresses = circuit.layout.addresses

    def piece(lookup, codes, keys):
        values = [key * pow(beta + key, -1, R) for key in keys] + [0] * (256 - len(keys))
        return Piece(addresses[LookupTensors.of(lookup).helper], codes, to_vector(values))

    def read(value):
        ((tensor, _),) = value.parts
        return block(memory.read(addresses[tensor], tensor.cells)[0], 0, tensor).astype(int)

    ranged, (range_check, *tables) = memory.pieces[0], circuit.lookups
    pieces = [piece(range_check, ranged.codes, to_ints(ranged.values))]
    for lookup in tables:
        keys = read(lookup.source) + 256 * (read(lookup.output) - lookup.table[0])
        distinct = [0, *set(keys.ravel().tolist()) - {0}]
        helper = LookupTensors.of(lookup).helper
        codes = np.zeros(helper.cells + -helper.cells % ROW, np.uint8)
        block(codes, 0, helper)[:] = np.vectorize(distinct.index)(keys)
        pieces.append(piece(lookup, codes, distinct))
    return pieces
