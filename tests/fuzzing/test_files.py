"""Every mutation of a file that users hand each other is read, or refused with its cause."""

import gzip
import struct
from hashlib import sha256
from importlib.resources import files

import numpy as np
import pytest
from eth_account import Account
from eth_utils import is_hex_address

from covey.client import api
from covey.client.data.sources import read_data
from covey.client.encoders.cache import open_cache
from covey.client.peers.meeting_authority import MeetingAuthority
from covey.client.project.config import load_config, parse_config
from covey.client.project.folder import Deployment, Project
from covey.client.standalone.framing import join, split
from covey.client.standalone.public_model import within_gas
from covey.prover.circuit.compile import compile_circuit
from covey.prover.kzg.ceremony import Ceremony
from covey.prover.kzg.ptau import read_ptau
from covey.prover.kzg.srs_file import load_ceremony, save_ceremony
from covey.prover.layers.base import InvalidNetwork
from covey.prover.network.architecture import Architecture
from covey.prover.network.outputs import NO_SIGNATURE
from tests.client.importers import modern
from tests.client.importers.onnx_files import export
from tests.client.importers.test_onnx_dialects import labelled, linear_classifier
from tests.fuzzing import mutations
from tests.fuzzing.harness import fuzz
from tests.fuzzing.mutations import after, either, of_bytes, of_field, of_json
from tests.prover.gadget_networks import convolutional, transformer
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

    fuzz(read, secrets, either(of_bytes, mutations.of_safetensors_header), 100)


def test_proofs_of_today(srs):
    x = np.load(VERSION_1 / "data.npz")["x"][:2]
    opening = api.commit(api.Model.from_onnx(VERSION_1 / "model.onnx"), x, srs, 2, scaled=True)

    def verify(data):
        api.verify(api.Proof.decode(data), x, srs, scaled=True)

    good = api.prove(opening, x, srs, scaled=True).encode()
    fuzz(verify, good, of_framed(4), 20, may_read=False)


@pytest.mark.parametrize("make", [transformer, convolutional])
def test_architectures(make):
    """A verifier compiles the architecture that the prover's file states."""

    def read(data):
        try:
            architecture = Architecture.from_json(data)
        except InvalidNetwork:
            raise InvalidNetwork("each caller puts this in its own words") from None
        within_gas(compile_circuit(architecture, 2, 10, NO_SIGNATURE))

    fuzz(read, make().to_json().encode(), of_json, 30)


@pytest.mark.parametrize("make", [modern.squeeze_and_excite, modern.spelled_attention])
def test_onnx_of_modern_layers(through_file, tmp_path, make):
    good = export(*modern.build(make), tmp_path / "good.onnx", dynamo=False).read_bytes()
    mutate = either(mutations.of_onnx_graph, mutations.of_onnx_constant)
    fuzz(through_file("model.onnx", api.Model.from_onnx), good, mutate, 30)


def test_onnx_of_scikit_learn(through_file, tmp_path):
    good = labelled(tmp_path, linear_classifier(range(3), 3), unused=[0]).read_bytes()
    mutate = either(of_bytes, mutations.of_onnx_graph)
    fuzz(through_file("model.onnx", api.Model.from_onnx), good, mutate, 60)


def test_federation_json(through_file, tmp_path):
    project, address = Project(tmp_path, parse_config({"version": 1}, "")), "0x" + "ab" * 20
    authority = MeetingAuthority(Account.from_key(b"\1" * 32), address).certificate()
    good = Deployment(chain_id=5, contract=address, ignore=("id",), meeting_authority=authority)

    def read(_):
        deployment = project.deployment()
        assert is_hex_address(deployment.contract)
        assert project.state_path(address).parent.name == address
        project.state_path(address).exists()

    mutate = either(of_bytes, of_json)
    fuzz(through_file("federation.json", read), good.model_dump_json().encode(), mutate, 100)


def test_the_cache_of_features_gives_the_true_ones_or_none(through_file, tmp_path):
    keys, features = [b"first", b"second"], np.float32([[1, 2], [3, 4]])
    with open_cache(tmp_path, "digest") as cache:
        cache.put(keys, features)
    (path,) = tmp_path.glob("*.sqlite")

    def read(_):
        with open_cache(tmp_path, "digest") as cache:
            for key, row in zip(keys, features, strict=True):
                assert (found := cache.get(key)) is None or (found == row).all()

    def of_a_page(rng, data):
        """Pages fill from both ends."""
        return after(max(0, rng.randrange(4) * 4096 - rng.choice([0, 128])), of_bytes)(rng, data)

    fuzz(through_file(path.name, read), path.read_bytes(), of_a_page, 60)
