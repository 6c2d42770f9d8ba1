"""A proof holds for its own statement and no other."""

from dataclasses import replace

import numpy as np
import pytest
from eth_abi import encode

from covey.prover.bn254.curve import encode_point
from covey.prover.bn254.field import R
from covey.prover.bn254.msm import combine
from covey.prover.circuit.compile import compile_circuit
from covey.prover.circuit.encoding import encode_circuit
from covey.prover.constraints.relations import Section
from covey.prover.network.outputs import MAX_PROBES, NO_SIGNATURE, SignatureRule
from covey.prover.proof.commitments import commit_batch
from covey.prover.proof.statement import InvalidProof
from covey.prover.proof.transcript import decode_points, keccak
from tests.prover.networks import perceptron
from tests.prover.proof.challenges import column_share, pinned, recorded
from tests.prover.proof.cheats import Cheat
from tests.prover.proof.simulator import random_point

ARCHITECTURE = perceptron(100, 3, 3)  # with four inputs, two columns of weights and of the batch


@pytest.fixture
def cheat():
    return Cheat.random(ARCHITECTURE, 4)


def context_of(chain=1, contract=2, round_=3, party=4):
    return keccak(encode(["uint256"] * 4, [chain, contract, round_, party]))


def prove_and_record(cheat, srs):
    """A true proof, and the challenges that a verifier draws for it."""
    with recorded() as challenges:
        proved = cheat.prove(srs)
    return proved, challenges


@pytest.mark.parametrize("part", ["chain", "contract", "round_", "party"])
def test_rejects_proof_from_another_context(verifiers, cheat, srs, part):
    """Another party's is a copied commitment with its proof."""
    proved = cheat.prove(srs, context=context_of())
    verifiers.reject(proved.stating(context=context_of(**{part: 5})))
    verifiers.accept(proved)


def test_rejects_copied_commitment_from_one_who_lacks_its_blinders(verifiers, cheat, srs):
    copied = cheat.statement(srs).model
    cheat.blinders = [0] * len(cheat.blinders)
    verifiers.reject(cheat.prove(srs, model=copied))
    verifiers.accept(cheat.prove(srs))


@pytest.mark.parametrize("node", [1, 2])
def test_rejects_other_weights_than_the_registered_ones(verifiers, cheat, srs, node):
    registered = cheat.statement(srs).model
    cheat.model.parameters[node].weights[-1, -1] ^= 1
    other = Cheat(cheat.model, cheat.batch)
    other.blinders = cheat.blinders
    verifiers.reject(other.prove(srs, model=registered))
    verifiers.accept(other.prove(srs))


@pytest.mark.parametrize("changed", [np.s_[0, 0], np.s_[-1]], ids=["one byte", "last input"])
def test_rejects_other_batch_than_the_registered_one(verifiers, cheat, srs, changed):
    batch = cheat.batch.copy()
    batch[changed] = 0
    other = Cheat(cheat.model, batch)
    verifiers.reject(other.prove(srs, batch=commit_batch(srs, cheat.circuit, cheat.batch)))
    verifiers.accept(other.prove(srs))


def test_rejects_shortened_batch(verifiers, cheat, srs):
    """Three inputs lie where four do, so only the circuit says that the last was left out."""
    full = cheat.statement(srs)
    short = Cheat(cheat.model, cheat.batch[:3])
    for feature, value in enumerate(cheat.batch[3].ravel().tolist()):
        short.put_cell("batch", (feature, 0, 0, 3), value)
    assert short.statement(srs).batch == full.batch
    verifiers.accept(short.prove(srs))
    forged = short.prove(srs, circuit=full.circuit, outputs=full.outputs)
    verifiers.reject(replace(forged, circuit=cheat.circuit))


def test_rejects_proof_for_another_architecture_with_the_same_relations(verifiers, cheat, srs):
    other = replace(ARCHITECTURE, input=replace(ARCHITECTURE.input, scales=(0.5,)))
    circuit = compile_circuit(other, 4, cheat.circuit.column_power, NO_SIGNATURE)
    renamed = cheat.prove(srs).stating(circuit=encode_circuit(circuit, srs.tau_g2))
    verifiers.reject(replace(renamed, circuit=circuit))


def test_rejects_proof_under_another_set_up(verifiers, cheat, srs):
    foreign = srs.times(2)
    verifiers.reject(cheat.prove(foreign, circuit=encode_circuit(cheat.circuit, srs.tau_g2)))


def test_python_rejects_statement_that_names_another_circuit(verifiers, cheat, srs):
    """The contract reads the circuit from the statement, so it has nothing to compare."""
    with pytest.raises(InvalidProof, match="another circuit"):
        verifiers.in_python(cheat.prove(srs, circuit=b"any"))


def test_refuses_context_of_another_length(cheat, srs):
    with pytest.raises(InvalidProof, match="32 bytes"):
        replace(cheat.statement(srs), context=bytes(31))


def stopped_by_the_transcript(verifiers, forged, challenges):
    verifiers.reject(forged)
    with pinned(challenges):
        verifiers.in_python(forged)


def test_rejects_steps_chosen_after_the_challenges(verifiers, cheat, srs):
    proved, challenges = prove_and_record(cheat, srs)
    forged = proved.stating(model=proved.statement.model[:-1] + b"\1")
    stopped_by_the_transcript(verifiers, forged, challenges)


@pytest.mark.parametrize(
    ("part", "section", "at"), [("model", Section.WEIGHTS, 4), ("batch", Section.BATCH, 0)]
)
def test_rejects_columns_chosen_after_the_challenges(verifiers, cheat, srs, part, section, at):
    """Two columns change so that their combination stays."""
    proved, challenges = prove_and_record(cheat, srs)
    circuit, data = cheat.circuit, getattr(proved.statement, part)
    point = challenges[-3 - circuit.layout.address_bits : -3]
    first, second = (
        column_share(circuit, point, at) for at in circuit.layout.sections[section].numbers
    )
    shift = random_point()
    columns = zip(decode_points(data[at : at + 128]), [second, R - first], strict=True)
    moved = b"".join(encode_point(combine([column, shift], [1, by])) for column, by in columns)
    forged = proved.stating(**{part: data[:at] + moved + data[at + 128 :]})
    stopped_by_the_transcript(verifiers, forged, challenges)


def small_multiples(ratio):
    """Pairs (a, b) with a + ratio * b = 0, by Euclid's algorithm: a shrinks as b grows."""
    (a, b), (next_a, next_b) = (R, 0), (ratio, -1)
    while next_a:
        (a, b), (next_a, next_b) = (next_a, next_b), (a % next_a, b - a // next_a * next_b)
        yield from [(a, b), (-a, -b)]


def test_rejects_outputs_chosen_after_the_challenges(verifiers, srs):
    """Two neurons' numbers change so that their weighted sum stays. Most challenges allow it."""
    cheat = Cheat.random(perceptron(1, 2), MAX_PROBES, SignatureRule(MAX_PROBES, min_inputs=1))
    fitting = []
    while not fitting:
        proved, challenges = prove_and_record(cheat, srs)
        outputs = proved.statement.outputs
        first, second = int.from_bytes(outputs[-32:-16]), int.from_bytes(outputs[-16:])
        pairs = [(first + a, second + b) for a, b in small_multiples(challenges[1])]
        fitting = [pair for pair in pairs if min(pair) >= 0 and max(pair) < 1 << MAX_PROBES]
    numbers = b"".join(number.to_bytes(16) for number in fitting[0])
    stopped_by_the_transcript(
        verifiers, proved.stating(outputs=outputs[:-32] + numbers), challenges
    )
