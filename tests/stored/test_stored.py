"""Files of format version 1 keep opening. If this fails, fix the code, never the files."""

import numpy as np
import pytest

from covey.client import api
from covey.prover.kzg.srs_file import load_ceremony
from tests.stored.files import VERSION_1


@pytest.fixture(scope="module")
def stored_srs():
    return load_ceremony(VERSION_1 / "setup.srs", check_again=True).srs


def assert_verifies(proof, srs):
    x = proof.model.input_format.read(VERSION_1 / "data.npz")
    verified = api.verify(proof, x, srs, (VERSION_1 / "commitment.txt").read_text())
    assert verified.predictions == np.load(VERSION_1 / "data.npz")["y"].tolist()


def test_a_stored_proof_verifies(stored_srs):
    assert_verifies(api.Proof.load(VERSION_1 / "data.proof"), stored_srs)


def test_a_stored_opening_proves_again_under_its_commitment(stored_srs):
    opening = api.Opening.load(VERSION_1 / "model.opening", stored_srs)
    assert opening.is_of(api.Model.from_onnx(VERSION_1 / "model.onnx"))
    x = opening.public.input_format.read(VERSION_1 / "data.npz")
    assert_verifies(api.prove(opening, x, stored_srs), stored_srs)
