import struct

import numpy as np
import pytest

from covey.prover.bn254.field import P, to_vector
from covey.prover.bn254.g2 import decode_g2
from covey.prover.bn254.pairing import G2_GENERATOR
from covey.prover.circuit.compile import compile_circuit
from covey.prover.circuit.cost import choose_column_power
from covey.prover.kzg.ceremony import Ceremony
from covey.prover.kzg.ptau import read_ptau
from covey.prover.kzg.srs import InvalidSetup, SetupTooSmall, Srs
from covey.prover.kzg.srs_file import load_ceremony, load_srs, save_ceremony, save_srs
from covey.prover.network.outputs import NO_SIGNATURE
from covey.prover.proof.commitments import commit_model
from covey.prover.proof.prover import prove
from covey.prover.proof.verifier import verify
from tests.prover.networks import perceptron, random_batch, random_model


@pytest.fixture(scope="module")
def ceremony():
    return Ceremony.begin(4).contribute()


@pytest.fixture
def file(ceremony, tmp_path):
    save_ceremony(ceremony, tmp_path / "setup.srs")
    return tmp_path / "setup.srs"


@pytest.fixture
def checks(monkeypatch):
    made, check = [], Ceremony.check
    monkeypatch.setattr(Ceremony, "check", lambda self: made.append(check(self)))
    return made


def write_ptau(path, srs, modulus=P, declared_powers=None):
    """Powers that are declared and not given are a hole in the file, which takes no disk."""
    coordinates = [c for g2 in (G2_GENERATOR, srs.tau_g2) for pair in decode_g2(g2) for c in pair]
    header = struct.pack("<I32sII", 32, modulus.to_bytes(32, "little"), 4, 28)
    length = 64 * (declared_powers or srs.size)
    with path.open("wb") as file:
        file.write(b"ptau" + struct.pack("<IIIQ", 1, 7, 1, len(header)) + header)
        file.write(struct.pack("<IQ", 2, length) + srs.powers.tobytes())
        file.seek(length - srs.powers.nbytes, 1)
        file.write(struct.pack("<IQ", 3, 256) + to_vector(coordinates, P).tobytes())
    return path


def test_a_ceremony_round_trips(ceremony, file):
    found = load_ceremony(file)
    assert np.array_equal(found.srs.powers, ceremony.srs.powers)
    assert (found.srs.tau_g2, found.receipts) == (ceremony.srs.tau_g2, ceremony.receipts)


def test_a_prefix_can_be_loaded_but_not_more_than_there_is(ceremony, file):
    assert np.array_equal(load_srs(file, 5).powers, ceremony.srs.powers[:5])
    with pytest.raises(SetupTooSmall, match="16 powers of tau, but 32"):
        load_srs(file, 32)


def test_a_degenerate_set_up_is_refused_on_load(tmp_path):
    save_srs(Srs.from_tau(1, 8), tmp_path / "one.srs")
    with pytest.raises(InvalidSetup, match=r"one\.srs .* tau is 1"):
        load_srs(tmp_path / "one.srs")


def test_a_change_to_any_field_is_refused_even_after_the_original_passed(file):
    original = file.read_bytes()
    load_srs(file)
    for place in [0, 8, 12, 16, *range(20, 660, 32), len(original) - 1]:
        changed = bytearray(original)
        changed[place] ^= 1
        file.write_bytes(changed)
        with pytest.raises(InvalidSetup):
            load_srs(file, 2)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: b"", "not a Covey set-up"),
        (lambda data: data[:30], "cut short"),
        (lambda data: data[:-1], "cut short"),
        (lambda data: data + b"\n", "damaged"),
        (lambda data: data[:8] + b"\2" + data[9:], "format version 2"),
        (lambda data: data[:12] + b"\xff" * 4 + data[16:], "more than 2"),
        (lambda data: b"ptau" + data, "covey setup import"),
        (lambda data: data[:-64] + data[-128:-64], "successive"),
    ],
)
def test_refusals_name_their_cause(file, change, cause):
    file.write_bytes(change(file.read_bytes()))
    with pytest.raises(InvalidSetup, match=cause):
        load_srs(file)


def test_a_passed_check_is_remembered_by_content(file, checks):
    load_srs(file)
    load_srs(file.rename(file.with_name("renamed")))
    assert len(checks) == 1
    load_ceremony(file.with_name("renamed"), check_again=True)
    assert len(checks) == 2


def test_a_cache_that_others_can_write_is_not_believed(file, checks, cache_folder):
    load_srs(file)
    cache_folder.chmod(0o777)
    load_srs(file)
    assert len(checks) == 2


def test_a_cache_that_cannot_be_made_does_no_harm(file, tmp_path):
    (tmp_path / "cache").write_text("a file in the folder's place")
    assert load_srs(file).size == 16


def test_the_hermez_file_imports_and_proves_a_small_model(shared_data, tmp_path):
    srs = read_ptau(shared_data / "ptau" / "powersOfTau28_hez_final_08.ptau")
    save_srs(srs, tmp_path / "hermez.srs")
    srs = load_srs(tmp_path / "hermez.srs")
    assert srs.size == 511

    architecture, rng = perceptron(12, 6, 3), np.random.default_rng(0)
    power = choose_column_power(architecture, 4, NO_SIGNATURE, srs.size)
    circuit = compile_circuit(architecture, 4, power, NO_SIGNATURE)
    opening = commit_model(srs, random_model(architecture, rng), power)
    statement, proof = prove(srs, circuit, opening, random_batch(architecture, 4, rng), bytes(32))
    verify(circuit, srs.tau_g2, statement, proof)


def test_the_hermez_file_with_one_wrong_power_is_refused(shared_data, tmp_path):
    data = bytearray((shared_data / "ptau" / "powersOfTau28_hez_final_08.ptau").read_bytes())
    place = 80 + 64 * 300
    data[place : place + 64] = data[place + 64 : place + 128]
    (tmp_path / "wrong.ptau").write_bytes(data)
    with pytest.raises(InvalidSetup, match="successive"):
        read_ptau(tmp_path / "wrong.ptau")


def test_only_the_start_of_a_huge_ptau_is_read(ceremony, tmp_path):
    path = write_ptau(tmp_path / "huge.ptau", ceremony.srs, declared_powers=2**27 - 1)
    try:
        assert np.array_equal(read_ptau(path, 4).powers, ceremony.srs.powers)
    finally:
        path.unlink()


def test_unusable_ptau_files_are_refused(ceremony, file, tmp_path):
    good = write_ptau(tmp_path / "good.ptau", ceremony.srs)
    (tmp_path / "cut.ptau").write_bytes(good.read_bytes()[:500])
    for path, power, cause in [
        (write_ptau(tmp_path / "fresh.ptau", Srs.of_one(15)), None, "nobody has contributed"),
        (write_ptau(tmp_path / "bls.ptau", ceremony.srs, modulus=P + 2), None, "another curve"),
        (tmp_path / "cut.ptau", None, "cut short"),
        (good, 5, "power 5 needs 32"),
        (file, None, r"not a \.ptau"),
    ]:
        with pytest.raises(InvalidSetup, match=cause):
            read_ptau(path, power)
