"""Tallies proved in slices, and the weights' range proved apart, before both verifiers."""

from dataclasses import replace

import numpy as np
import pytest

from covey.prover.bn254.field import to_vector
from covey.prover.circuit import fitting
from covey.prover.circuit.compile import compile_circuit, compile_range
from covey.prover.circuit.encoding import encode_circuit
from covey.prover.circuit.fitting import Load, fit_predictions, load_of
from covey.prover.circuit.slices import carry_layout, compile_last, compile_slice
from covey.prover.constraints.relations import Section
from covey.prover.layers.base import InvalidNetwork
from covey.prover.network.outputs import NO_SIGNATURE, SignatureRule
from covey.prover.network.weights import block
from covey.prover.proof import slices, witness
from covey.prover.proof.commitments import commit_model
from covey.prover.proof.data import commit_data
from covey.prover.proof.memory import Memory, Piece
from covey.prover.proof.prover import prove_memory, prove_range, prove_tallies, range_statement
from covey.prover.proof.slices import SeriesProver, prove_series, series_statements
from covey.prover.proof.statement import InvalidProof
from covey.prover.proof.verifier import verify_in_turn
from covey.prover.tallies.probes import draw_probes
from covey.prover.tallies.scorecard import Scorecard
from covey.prover.tallies.task import Task
from tests.prover.gadget_networks import transformer, usual_model
from tests.prover.networks import every_layer, perceptron, random_batch, random_model
from tests.prover.proof.cheats import CONTEXT, RANGE, _true_helpers, without_relations
from tests.prover.proof.verifiers import Proved
from tests.prover.tallies.cases import TASKS, random_labels

RULE, POWER = SignatureRule(3, min_inputs=1), 10
SMALL, THREE = perceptron(3, 4, 3), Task("class", 3)


class Case:
    """A random model and data, and the circuit that cuts the data into slices of `size`."""

    def __init__(self, srs, architecture=SMALL, task=THREE, count=4, size=4, **options):
        sealed, shard_size = options.get("sealed", False), options.get("shard_size", size)
        rng, rule = np.random.default_rng(count), NO_SIGNATURE if sealed else RULE
        model = options.get("model", random_model)(architecture, rng)
        model = replace(model, scales=(*model.scales[:-1], 2.0**-14))
        self.srs, self.card = srs, Scorecard(task, task.metrics, sealed)
        self.opening = commit_model(srs, model, options.get("weight_power", POWER))
        inputs, labels = random_batch(architecture, count, rng), random_labels(task, count, rng)
        self.examples = inputs, labels, POWER, draw_probes(b"", architecture.input, rule.probes)
        self.data = commit_data(srs, task, *self.examples, shard_size=shard_size)
        self.terms = POWER, rule, self.card, self.opening.column_power
        self.circuit = compile_last(architecture, self.data.layout, size, *self.terms)

    def start(self):
        return SeriesProver.start(self.srs, self.circuit, self.opening, self.data, CONTEXT)

    def series(self):
        return prove_series(self.srs, self.circuit, self.opening, self.data, CONTEXT)

    def check(self, verifiers):
        """Both verifiers accept each proof, and the outputs are those of a single proof."""
        series = self.series()
        parts = series_statements(self.circuit, series.statement, series.carry)
        proved = [Proved(*part, proof) for part, proof in zip(parts, series.proofs, strict=True)]
        for part in proved:
            verifiers.accept(part)
            encoded = verifiers.contract.encode_abi("verify", part.arguments)
            size = load_of(part.circuit).size + len(part.statement.circuit)
            assert 200 < size - len(encoded) // 2 < 500
        assert not any(part.statement.outputs for part in proved[:-1])
        whole = compile_circuit(self.circuit.architecture, self.circuit.batch_size, *self.terms)
        data = commit_data(self.srs, self.card.task, *self.examples)
        single, _ = prove_tallies(self.srs, whole, self.opening, data, CONTEXT)
        assert series.statement.outputs == single.outputs


@pytest.mark.parametrize("name", TASKS)
def test_slices_give_the_tallies_and_signature_of_one_proof(verifiers, srs, name):
    task, width = TASKS[name]
    Case(srs, perceptron(3, 4, width, zero_point=128), task, count=7).check(verifiers)


def test_every_layer_in_slices_of_one(verifiers, srs):
    Case(srs, every_layer(), count=1, size=1).check(verifiers)


def test_a_transformer_on_tokens_in_slices(verifiers, srs):
    Case(srs, transformer(tokens=2, vocabulary=260), count=1, size=2, model=usual_model).check(
        verifiers
    )


@pytest.mark.parametrize(("shard_size", "weight_power"), [(0, POWER), (4, 8)])
def test_a_slice_may_be_a_part_of_a_sealed_shard(verifiers, srs, shard_size, weight_power):
    options = {"sealed": True, "shard_size": shard_size, "weight_power": weight_power}
    Case(srs, perceptron(30, 9, 3), count=7, size=2, **options).check(verifiers)


def test_the_carry_is_blinded_anew_each_time(srs):
    case = Case(srs)
    first, second = case.start(), case.start()
    assert np.array_equal(first.cells, second.cells)
    assert not {first.carry[:64], first.carry[64:]} & {second.carry[:64], second.carry[64:]}


def stop(verifiers, monkeypatch, prove, *relations):
    """What `prove` sends is rejected, and it would be accepted but for these relations."""
    for without, verdict in ((), verifiers.reject), (relations, verifiers.accept):
        sent = []

        def cheat(srs, circuit, statement, *rest, without=without, sent=sent):
            circuit = without_relations(circuit, without)
            statement = replace(statement, circuit=encode_circuit(circuit, srs.tau_g2))
            sent.append(Proved(circuit, statement, prove_memory(srs, circuit, statement, *rest)))

        monkeypatch.setattr(slices, "prove_memory", cheat)
        prove()
        verdict(*sent)


def with_results_changed(monkeypatch, change):
    true = slices._results

    def results(*arguments):
        change(*(found := true(*arguments)))
        return found

    monkeypatch.setattr(slices, "_results", results)


@pytest.mark.parametrize("number", [0, 1], ids=["first slice", "last slice"])
@pytest.mark.parametrize("kind", ["logits", "bits"])
def test_rejects_a_carry_that_is_not_the_slices_result(verifiers, srs, monkeypatch, kind, number):
    case = Case(srs)
    carry = carry_layout(case.circuit)
    tensor = carry.logits[0] if kind == "logits" else carry.bits[2]

    def flip(cells, *_):
        block(cells[number], carry.placed[0][tensor], tensor)[-1, 2] ^= 1

    with_results_changed(monkeypatch, flip)
    prover = case.start()
    stop(verifiers, monkeypatch, lambda: prover.prove_slice(number), f"2.{kind} are carried")


def test_rejects_a_slice_that_runs_other_inputs(verifiers, srs, monkeypatch):
    case = Case(srs, count=8, size=2, sealed=True, shard_size=0)
    case.data = replace(case.data, inputs=np.roll(case.data.inputs, 2, axis=0))
    prover = case.start()
    stop(verifiers, monkeypatch, lambda: prover.prove_slice(1), "1.inputs are the batch's")


def test_rejects_tallies_of_other_logits_than_the_carried_ones(verifiers, srs, monkeypatch):
    case = Case(srs)
    honest = case.start()
    bias = case.opening.model.parameters[2].bias
    bias += np.array([2**22, 0, -(2**22)], np.int32) - bias
    liar = case.start()
    assert liar.statement.outputs != honest.statement.outputs

    def derive(circuit, memory, multipliers, true=witness.derive):
        """The copies come from the liar's cells, and the commitment is to the honest ones."""
        true(circuit, memory, multipliers)
        memory.pieces[2] = Piece(circuit.layout.carry_address, honest.cells.ravel())

    monkeypatch.setattr(witness, "derive", derive)
    liar = replace(liar, carry=honest.carry, blinders=honest.blinders)
    gathered = [name for name in case.circuit.relations if name.endswith("gathered")]
    stop(verifiers, monkeypatch, liar.prove_last, *gathered)


def test_rejects_a_series_with_a_part_missing_moved_or_of_another_carry(srs):
    case = Case(srs)
    series, other = case.series(), case.series()

    def verify(proofs, carry=series.carry, batch=series.statement.batch):
        parts = series_statements(case.circuit, replace(series.statement, batch=batch), carry)
        verify_in_turn(parts, srs.tau_g2, b"".join(proofs))

    first, second, last = series.proofs
    verify(series.proofs)
    for forged in (
        ([first, last],),
        ([second, first, last],),
        ([first, second],),
        ([first, second, last, last],),
        ([first, second, other.proofs[-1]],),
        ([second, first, last], series.carry[64:] + series.carry[:64]),
        (series.proofs, series.statement.batch[-64:] + series.carry, series.statement.batch[:-64]),
    ):
        with pytest.raises(InvalidProof):
            verify(*forged)


def with_a_weight_of_256(srs):
    """An opening of such a commitment, as the code 255 standing for 256."""
    opening = commit_model(srs, random_model(SMALL, np.random.default_rng(0)), POWER)
    codes = np.minimum(opening.cells.codes, 254)
    codes[-1] = 255  # padding, which no other relation reads
    return opening, Piece(0, codes, to_vector([*range(255), 256]))


def test_the_range_proof_holds_for_bytes_alone(verifiers, srs, monkeypatch):
    opening, cells = with_a_weight_of_256(srs)
    circuit = compile_range(SMALL, POWER)
    statement = range_statement(circuit, srs.tau_g2, opening.commitment)
    verifiers.accept(Proved(circuit, statement, prove_range(srs, opening)))

    weights = circuit.layout.sections[Section.WEIGHTS]
    points = Memory(POWER, [cells]).commit(srs, weights, list(opening.blinders))
    statement = range_statement(circuit, srs.tau_g2, replace(opening.commitment, columns=points))
    monkeypatch.setattr(witness, "helper_pieces", _true_helpers)

    def prove():
        memory = Memory(POWER, [cells])
        slices.prove_memory(srs, circuit, statement, memory, opening.blinders)

    stop(verifiers, monkeypatch, prove, RANGE)


def test_one_proof_of_a_series_checks_the_weights_and_each_its_own_witness(srs):
    last = Case(srs).circuit
    each = compile_slice(last, 0).layout
    assert last.layout.first_ranged == 0
    assert "data range sum" in Case(srs, sealed=True).circuit.relations
    assert each.first_ranged == each.sections[Section.WITNESS].start << POWER > 0
    starts = [at.layout.first_ranged for at in fitting.prediction_circuits(SMALL, 5, POWER, 2)]
    assert starts[0] == 0 < min(starts[1:])


def test_rejects_a_cell_out_of_range_in_a_witness_that_is_checked_alone(
    verifiers, srs, monkeypatch
):
    prover, true = Case(srs).start(), witness.assign

    def assign(*arguments):
        memory = true(*arguments)
        ranged = memory.pieces[0]
        assert ranged.codes[-1] == 0
        ranged.codes[-1] = code = np.setdiff1d(np.arange(1, 256), ranged.codes)[-1]
        values = to_vector(256 if byte == code else byte for byte in range(256))
        memory.pieces[0] = replace(ranged, values=values)
        return memory

    monkeypatch.setattr(witness, "assign", assign)
    monkeypatch.setattr(witness, "helper_pieces", _true_helpers)
    stop(verifiers, monkeypatch, lambda: prover.prove_slice(0), RANGE)


@pytest.mark.parametrize("limit", Load._fields)
def test_slices_are_the_largest_that_keep_within_each_limit(monkeypatch, limit):
    architecture = perceptron(40, 30, 3)
    assert fit_predictions(architecture, 1000, POWER) == 0
    full = load_of(compile_circuit(architecture, 128, POWER, NO_SIGNATURE))
    most = getattr(full, limit)
    monkeypatch.setattr(fitting, "USUAL_ROOM", fitting.USUAL_ROOM._replace(**{limit: most}))
    assert fit_predictions(architecture, 128, POWER) == 0
    assert fit_predictions(architecture, 1000, POWER) == 128


def test_refuses_what_no_slice_fits(monkeypatch, srs):
    for room in "USUAL_ROOM", "MOST_ROOM":
        monkeypatch.setattr(fitting, room, getattr(fitting, room)._replace(size=2000))
    with pytest.raises(InvalidNetwork, match=r"slices of one input.* bytes"):
        fit_predictions(SMALL, 9, POWER)
    for size in 0, 3, 8:
        with pytest.raises(InvalidNetwork, match="cannot be cut"):
            Case(srs, size=size, shard_size=4)
