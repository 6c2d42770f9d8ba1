"""Every mutation of a file that users hand each other is read, or refused with its cause."""

import gzip
import struct
from hashlib import sha256
from importlib.resources import files

import numpy as np
import pytest

from covey.client import api
from covey.client.data.sources import read_data
from covey.client.project.config import load_config
from covey.client.standalone.framing import join, split
from covey.prover.kzg.ceremony import Ceremony
from covey.prover.kzg.ptau import read_ptau
from covey.prover.kzg.srs_file import load_ceremony, save_ceremony
from tests.fuzzing import mutations
from tests.fuzzing.harness import fuzz
from tests.fuzzing.mutations import after, either, of_bytes, of_field, of_json
from tests.prover.kzg.test_files import write_ptau
from tests.stored.files import VERSION_1

IDX = struct.pack(">HBB3I", 0, 0x0D, 3, 4, 2, 2) + struct.pack(">16f", *range(16))
IDX_LABELS = struct.pack(">HBBI", 0, 0x08, 1, 4) + bytes(range(4))
CSV = b"age,dose,remark,outcome\n61,0.5,none yet,well\n47,1.25,,ill\n58,2,seen twice,well\n"


def stored(name):
    return (VERSION_1 / name).read_bytes()


def of_framed(fields):
    """The first field is the public model, and that one's first field is the architecture."""
    model = either(
        of_field(0, 6, of_json),
        of_field(0, 6, of_json),
        of_field(1, 6, mutations.of_shape),
        *(of_field(index, 6, of_bytes) for index in (2, 4, 5)),
    )
    rest = either(*(of_field(index, fields, of_bytes) for index in range(fields)))
    model = after(12, of_field(0, fields, model))
    return either(of_bytes, after(12, rest), model, model)


def test_proofs(stored_srs):
    def verify(data):
        proof = api.Proof.decode(data)
        api.verify(proof, proof.model.input_format.read(VERSION_1 / "data.npz"), stored_srs)

    fuzz(verify, stored("data.proof"), of_framed(3), 80, may_read=False)


def test_openings(stored_srs):
    def read(data):
        api.Opening.decode(data, stored_srs)

    fuzz(read, stored("model.opening"), of_framed(5), 200, may_read=False)


def test_set_ups(through_file, tmp_path):
    save_ceremony(Ceremony.begin(2), tmp_path / "good")
    read = through_file("setup.srs", load_ceremony)
    fuzz(read, (tmp_path / "good").read_bytes(), of_bytes, 60, may_read=False)


def test_ptau(through_file, srs_of_size, tmp_path):
    good = write_ptau(tmp_path / "good", srs_of_size(4)).read_bytes()
    fuzz(through_file("setup.ptau", read_ptau), good, of_bytes, 40)


def test_onnx(through_file):
    mutate = either(of_bytes, mutations.of_onnx_graph, mutations.of_onnx_graph)
    fuzz(through_file("model.onnx", api.Model.from_onnx), stored("model.onnx"), mutate, 200)


def test_npz(through_file):
    mutate = either(of_bytes, mutations.of_zip_directory, *[mutations.of_zip_member] * 2)
    fuzz(through_file("data.npz", read_data), stored("data.npz"), mutate, 400)


@pytest.mark.parametrize(
    ("name", "good", "mutate"),
    [
        ("images-idx3-ubyte", IDX, of_bytes),
        ("images-idx3-ubyte.gz", gzip.compress(IDX), either(of_bytes, mutations.of_gzipped)),
    ],
    ids=["plain", "gzipped"],
)
def test_idx_images(through_file, name, good, mutate):
    fuzz(through_file(name, read_data), good, mutate, 300)


def test_idx_labels(through_file, tmp_path):
    (tmp_path / "images").write_bytes(IDX)
    read = through_file("labels", lambda path: read_data(tmp_path / "images", labels=path))
    fuzz(read, IDX_LABELS, of_bytes, 300)


@pytest.mark.parametrize(
    "columns", [{"label": "outcome"}, {"label": "outcome", "features": ["dose", "age"]}, {}]
)
def test_csv(through_file, columns):
    def read(path):
        assert not np.isinf(read_data(path, **columns).values).any()

    mutate = either(of_bytes, mutations.of_cells, mutations.of_cells)
    fuzz(through_file("data.csv", read), CSV, mutate, 300)


def test_covey_toml(through_file):
    good = files("covey.client.project.templates").joinpath("covey.toml").read_bytes()
    mutate = either(of_bytes, *[mutations.of_toml_line] * 4)
    fuzz(through_file("covey.toml", load_config), good, mutate, 600)


def test_labels_stored_as_bytes_are_utf_8(tmp_path):
    np.savez(tmp_path / "data.npz", x=np.eye(2), y=np.array(["bénin".encode(), b"malin"]))
    assert read_data(tmp_path / "data.npz").labels.tolist() == ["bénin", "malin"]


def test_openings_of_today(stored_srs, tmp_path):
    """The checksum is made to fit, so that the damage reaches the reader of the weights."""
    api.Opening.decode(stored("model.opening"), stored_srs).save(tmp_path / "opening")
    good = (tmp_path / "opening").read_bytes()
    public, secrets, floats, range_proof, _ = split(good[12:], 5)

    def read(data):
        fields = [public, data, floats, range_proof]
        api.Opening.decode(good[:12] + join([*fields, sha256(join(fields)).digest()]), stored_srs)

    fuzz(read, secrets, of_bytes, 100)
