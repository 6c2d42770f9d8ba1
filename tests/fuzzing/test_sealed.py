"""Mutations of a seal and of an evaluation's proof are refused with their cause."""

import json
from dataclasses import replace
from hashlib import sha256

import pytest

from covey.client import api
from covey.client.standalone.framing import join, split
from tests.client.standalone.sealed_cases import labels_for, perceptron, table
from tests.fuzzing.harness import assert_refused, fuzz
from tests.fuzzing.mutations import after, either, of_bytes, of_field, of_json

OF_DATA = either(of_field(0, 4, of_json), of_field(0, 4, of_json), of_field(2, 4, of_bytes))


@pytest.fixture(scope="module")
def made(tmp_path_factory, srs):
    folder, x = tmp_path_factory.mktemp("sealed"), table(8)
    data = x, labels_for("three", perceptron(folder / "model.onnx", 3)(x))
    model = api.Model.from_onnx(folder / "model.onnx")
    seal = api.seal(data, model, srs, folder / "seal")
    openings = None, api.commit(model, table(seed=1), srs)
    return data, seal, [api.evaluate(model, data, seal, srs, at).proof for at in openings]


@pytest.mark.parametrize("kind", [0, 1], ids=["hidden", "committed"])
def test_evaluations(made, srs, kind):
    def verify(data):
        api.verify_evaluation(api.Evaluation.decode(data), srs)

    parts = (
        of_field(0, 6, of_field(0, 6, of_json)),
        of_field(1, 6, OF_DATA),
        *(of_field(index, 6, of_bytes) for index in (2, 3, 4)),
    )
    mutate = either(of_bytes, *(after(12, part) for part in parts))
    fuzz(verify, made[2][kind].encode(), mutate, 40, may_read=False)


def test_seals(made, srs, through_file):
    """An auditor gets the seal from its owner, who can make the checksum fit."""
    data, seal, _ = made
    audit = through_file("seal", lambda path: api.check_seal(api.Seal.load(path), data, srs))
    good = seal.path.read_bytes().rstrip(b"+")
    body, _, end = split(good[12:], 3)

    def read(changed):
        audit(good[:12] + join([changed, sha256(changed).digest(), end]))

    fuzz(audit, good, of_bytes, 40)
    fuzz(read, body, either(of_bytes, of_field(0, 8, OF_DATA)), 80)


@pytest.mark.parametrize(("kind", "limit"), [("Seal", 1 << 24), ("Evaluation", 1 << 30)])
def test_files_past_their_limit(tmp_path, kind, limit):
    with (tmp_path / "file").open("wb") as file:
        file.truncate(limit + 1)
    assert_refused(getattr(api, kind).load, tmp_path / "file", f"at most {limit:,}")


@pytest.mark.parametrize(
    ("claim", "cause"),
    [
        ({"examples": 1 << 40}, "damaged"),
        ({"examples": 1 << 16, "column_power": 8}, "cannot be cut into slices of 0"),
        ({"shape": [1 << 30], "planes": [1 << 30, 1, 1]}, "damaged"),
    ],
)
def test_a_form_that_claims_a_great_deal(made, srs, claim, cause):
    proof = made[2][1]
    form = json.dumps(json.loads(proof.data.form_json) | claim).encode()
    claiming = replace(proof, data=replace(proof.data, form_json=form))
    assert_refused(lambda found: api.verify_evaluation(found, srs), claiming, cause)


@pytest.mark.parametrize("slice_size", [1, 256])
def test_slices_of_a_form_that_claims_a_great_deal(made, srs, slice_size):
    proof = made[2][1]
    form = json.dumps(json.loads(proof.data.form_json) | {"examples": 1 << 16, "column_power": 8})
    data = replace(proof.data, form_json=form.encode())
    claiming = replace(proof, data=data, slice_size=slice_size)
    assert_refused(lambda found: api.verify_evaluation(found, srs), claiming, "gas|columns")
