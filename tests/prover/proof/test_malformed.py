"""Bytes that are not a proof, or not its one encoding. Both verifiers must say the same."""

import random
from dataclasses import replace
from unittest.mock import patch

import pytest

from covey.client.chain.errors import Reverted
from covey.prover.bn254.curve import encode_point
from covey.prover.bn254.field import P, R
from covey.prover.network.outputs import SignatureRule
from covey.prover.proof import prover
from covey.prover.proof.statement import InvalidProof
from covey.prover.proof.transcript import Transcript
from tests.prover.networks import perceptron
from tests.prover.proof.cheats import Cheat
from tests.prover.proof.simulator import POINT, SCALAR, offsets, random_point
from tests.prover.proof.verifiers import FALSE, LENGTH, MULTIPLIER, NO_POINT, UNREDUCED

MODEL_COLUMN = 4  # after the one multiplier


@pytest.fixture(scope="module")
def cheat():
    return Cheat.random(perceptron(2, 2, 2), 2, SignatureRule(2, min_inputs=1))


@pytest.fixture(scope="module")
def proved(cheat, srs, verifiers):
    proved = cheat.prove(srs)
    verifiers.accept(proved)
    return proved


def prove_with_alias(cheat, srs, at, modulus):
    """A true proof whose word at `at` has the modulus added before any challenge hashes it."""
    draw, pending = Transcript.challenge, [at]

    def challenge(transcript):
        messages = transcript.messages
        if pending and len(messages) > at:
            word = slice(pending.pop(), at + SCALAR)
            messages[word] = (int.from_bytes(messages[word]) + modulus).to_bytes(SCALAR)
        return draw(transcript)

    with patch.object(Transcript, "challenge", challenge):
        proved = cheat.prove(srs)
    for at in pending:
        word = int.from_bytes(proved.proof[at : at + SCALAR]) + modulus
        proved = proved.with_bytes(at, word.to_bytes(SCALAR))
    return proved


@pytest.mark.parametrize("place", [0, 1, -7, -6, -2, -1])
def test_rejects_scalar_with_the_modulus_added(verifiers, cheat, srs, place):
    at = offsets(cheat.circuit, SCALAR)[place]
    verifiers.reject(prove_with_alias(cheat, srs, at, R), UNREDUCED)


def test_rejects_the_modulus_as_any_scalar(verifiers, proved):
    for at in offsets(proved.circuit, SCALAR):
        verifiers.reject(proved.with_bytes(at, R.to_bytes(SCALAR)), UNREDUCED)


@pytest.mark.parametrize(("place", "coordinate"), [(0, 0), (0, 1), (-2, 1), (-1, 0)])
def test_rejects_coordinate_with_the_modulus_added(verifiers, cheat, srs, place, coordinate):
    at = offsets(cheat.circuit, POINT)[place] + SCALAR * coordinate
    verifiers.reject(prove_with_alias(cheat, srs, at, P), NO_POINT)


def test_rejects_any_point_off_the_curve(verifiers, proved):
    stray, model = encode_point((1, 3)), proved.statement.model
    for at in offsets(proved.circuit, POINT):
        verifiers.reject(proved.with_bytes(at, stray), NO_POINT)
    verifiers.reject(proved.stating(batch=stray), NO_POINT)
    model = model[:MODEL_COLUMN] + stray + model[MODEL_COLUMN + POINT :]
    verifiers.reject(proved.stating(model=model), NO_POINT)


def test_rejects_any_other_point_in_any_place(verifiers, proved):
    for at in offsets(proved.circuit, POINT):
        verifiers.reject(proved.with_bytes(at, encode_point(random_point())))


@pytest.mark.parametrize("length", [1, SCALAR, POINT])
def test_rejects_trailing_or_missing_bytes(verifiers, proved, length):
    verifiers.reject(replace(proved, proof=proved.proof + bytes(length)), LENGTH)
    verifiers.reject(replace(proved, proof=proved.proof[:-length]), LENGTH)


def test_rejects_empty_proof(verifiers, proved):
    verifiers.reject(replace(proved, proof=b""), LENGTH)


@pytest.mark.parametrize(("part", "length"), [("model", 8), ("batch", POINT), ("outputs", 1)])
def test_rejects_public_value_of_another_length(verifiers, cheat, srs, part, length):
    """The proof is made for these very bytes."""
    true = cheat.statement(srs)
    split = prover.stated_model(cheat.circuit, true.model)
    for data in getattr(true, part) + bytes(length), getattr(true, part)[:-length]:
        with patch.object(prover, "stated_model", return_value=split):
            verifiers.reject(cheat.prove(srs, **{part: data}), LENGTH)


def test_verifiers_agree_on_changed_bits(verifiers, proved):
    reasons = dict(map(reversed, [FALSE, LENGTH, MULTIPLIER, NO_POINT, UNREDUCED]))
    rng, seen = random.Random(0), set()
    for part in ["proof"] * 30 + ["model"] * 12 + ["context", "batch", "outputs"] * 3:
        data = bytearray(proved.proof if part == "proof" else getattr(proved.statement, part))
        data[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
        change = {part: bytes(data)}
        changed = replace(proved, **change) if part == "proof" else proved.stating(**change)
        with pytest.raises(Reverted) as refusal:
            verifiers.on_chain(changed)
        with pytest.raises(InvalidProof, match=reasons[refusal.value.name]):
            verifiers.in_python(changed)
        seen.add(refusal.value.name)
    assert seen >= {FALSE[1], NO_POINT[1]}
