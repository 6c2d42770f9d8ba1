"""Small inputs that claim or unpack to a great deal are refused before memory is spent on them."""

import gzip
import io
import json
import struct
import zipfile
from dataclasses import replace

import numpy as np
import onnx
import pytest
from PIL import Image

from covey.client import api
from covey.client.base.settings import parse_section
from covey.client.data.sources import read_data
from covey.client.importers import recording
from covey.client.project.config import parse_config
from covey.client.project.manifest import Manifest, PublicManifest
from covey.client.standalone.framing import join, split
from covey.client.standalone.public_model import PublicModel
from covey.prover.bn254.g2 import G2_BYTES
from covey.prover.circuit.compile import MIN_COLUMN_POWER, compile_circuit
from covey.prover.circuit.encoding import encode_circuit
from covey.prover.formats import PROOF
from covey.prover.layers.arithmetic import Sum
from covey.prover.layers.embedding import Embedding
from covey.prover.layers.input import Input
from covey.prover.layers.intake import MAX_FEATURES, Intake
from covey.prover.layers.learned import Learned
from covey.prover.layers.linear import Linear
from covey.prover.layers.selection import Slice
from covey.prover.network.architecture import MAX_LAYERS, Architecture
from covey.prover.network.outputs import NO_SIGNATURE
from covey.prover.network.text import write_text
from tests.client.importers.onnx_files import node, write
from tests.fuzzing.harness import assert_refused
from tests.stored.files import VERSION_1

MANY = 100_000


@pytest.mark.parametrize(("name", "pack"), [("x-ubyte", bytes), ("x-ubyte.gz", gzip.compress)])
@pytest.mark.parametrize(
    ("shape", "cause"),
    [((1 << 15, 1 << 15), "announces"), ((1 << 31, 4), "the limit"), ((1 << 31, 0), "no values")],
)
def test_idx_headers(through_file, name, pack, shape, cause):
    header = struct.pack(">HBB2I", 0, 0x0E, 2, *shape)
    assert_refused(through_file(name, read_data), pack(header + bytes(64)), cause)


def test_idx_with_endless_zeros_after_its_values(through_file):
    header = gzip.compress(struct.pack(">HBB2I", 0, 0x08, 2, 2, 2))
    bomb = header + gzip.compress(bytes(1 << 20)) * 4096
    assert_refused(through_file("x-ubyte.gz", read_data), bomb, "announces")


def npz_claiming(kind, shape, method=zipfile.ZIP_DEFLATED, size=None):
    header, packed = io.BytesIO(), io.BytesIO()
    claim = {"descr": kind, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header, claim)
    with zipfile.ZipFile(packed, "w", method) as archive:
        archive.writestr("x.npy", header.getvalue())
        archive.getinfo("x.npy").file_size += size or 0
    return packed.getvalue()


@pytest.mark.parametrize(
    ("archive", "cause"),
    [
        (npz_claiming("<f8", (1 << 15, 1 << 15)), "announces"),
        (npz_claiming("<f4", (1 << 15, 1 << 15), size=1 << 32), "announces"),
        (npz_claiming("|u1", (1 << 16, 1 << 16), size=1 << 32), "the limit"),
        (npz_claiming("<U100000", (1 << 10, 1 << 10)), "announces"),
        (npz_claiming("<U0", (1 << 15, 1 << 15)), "no values"),
        (npz_claiming("<f4", (2, 2), zipfile.ZIP_BZIP2), "savez"),
    ],
    ids=range(6),
)
def test_npz_headers(through_file, archive, cause):
    assert_refused(through_file("data.npz", read_data), archive, cause)


@pytest.fixture(scope="module")
def proof():
    return api.Proof.load(VERSION_1 / "data.proof")


@pytest.mark.parametrize("key", ["layers", "sources", "steps", "table"])
def test_an_architecture_with_a_great_many_faults(proof, key):
    text, *rest = split(proof.model.encode(), 6)
    start = f'"{key}":['.encode()
    assert start in text
    data = join([text.replace(start, start + b"{}," * MANY, 1), *rest])
    assert_refused(PublicModel.decode, data, "damaged")


@pytest.mark.parametrize("key", ["classes", "features", "shape", "offset"])
def test_a_schema_with_a_great_many_faults(proof, key):
    schema = f'{{"{key}":[{"{}," * MANY}0]}}'
    input_format = replace(proof.model.input_format, schema_json=schema)
    refusal = assert_refused(input_format.read, VERSION_1 / "data.npz", "damaged")
    assert refusal.__cause__.error_count() < 10


@pytest.mark.parametrize("shape", [[3, 16384, 16384], [16] + [1] * 70])
def test_a_schema_of_an_absurd_shape(proof, shape, tmp_path):
    Image.new("L", (4, 4)).save(tmp_path / "image.png")
    scaling = {"offset": [0], "scale": [1], "low": [0], "high": [255]}
    schema = json.dumps({"classes": ["a", "b"], "features": None, "shape": shape, **scaling})
    input_format = replace(proof.model.input_format, schema_json=schema)
    assert_refused(input_format.read, tmp_path, "another shape")


@pytest.mark.parametrize("version", [1, PROOF.version])
def test_an_architecture_at_the_limit_of_layers(proof, stored_srs, version):
    table = next(layer for layer in proof.model.architecture.layers if layer.kind == "lookup")
    layers = [
        replace(table, sources=(node,), table=(*divmod(node, 256), *table.table[2:]))
        for node in range(MAX_LAYERS - 1)
    ]
    layers.append(Linear(sources=(len(layers),), neurons=2))
    architecture = replace(proof.model.architecture, layers=tuple(layers))
    deep = replace(proof, model=replace(proof.model, architecture=architecture), version=version)
    assert_refused(lambda data: api.verify(deep, data, stored_srs), VERSION_1 / "data.npz", "gas")


def test_few_weights_whose_slice_has_millions_of_columns():
    """A slice's statement and a federation's plan encode a circuit before anyone weighs its gas."""
    layers = (
        Learned(sources=(0,), shape=(1, 4096, 1)),
        Learned(sources=(0,), shape=(1, 1, 4096)),
        Sum(sources=(1, 2)),
        Slice(sources=(3,), start=(0, 0, 0), shape=(1, 1, 1)),
    )
    architecture = Architecture(Input(shape=(1, 1, 1)), layers)
    circuit = compile_circuit(architecture, 4, MIN_COLUMN_POWER, NO_SIGNATURE)
    assert_refused(lambda tau_g2: encode_circuit(circuit, tau_g2), bytes(G2_BYTES), "columns")


def test_an_embedding_of_an_absurd_vocabulary():
    layer = Embedding(sources=(0,), neurons=1, vocabulary=1 << 28)
    architecture = Architecture(Input.of_tokens((1, 1, 1), 2), (layer,))
    assert_refused(lambda power: compile_circuit(architecture, 1, power, NO_SIGNATURE), 24, "large")


def test_an_architecture_of_intakes():
    """Each costs a verifier work for all of its features, and its text is one line."""
    intake = Intake(sources=(0,), features=MAX_FEATURES, width=1, zero_point=0)
    layers = *[intake] * (MAX_LAYERS - 1), Linear(sources=(1,), neurons=2)
    text = write_text(Input(shape=(MAX_FEATURES, 1, 1)), layers)
    assert_refused(Architecture.from_json, text, "one intake")


@pytest.mark.parametrize(
    ("part", "cause"),
    [
        (lambda: {"data": {"classes": [0] * MANY}}, "data.classes.0"),
        (lambda: dict.fromkeys(range(20_000), 0), r"20,\d+ faults"),
        (lambda: {"\x1b[2J" * 1000: 0, "protocol": "relay"}, "no such key"),
    ],
)
def test_a_manifest_with_a_great_many_faults(part, cause):
    def read(data):
        if "data" in (table := json.loads(data)):
            parse_section(Manifest, table, "federation.json")
        PublicManifest.decode(data)

    assert_refused(read, json.dumps({"version": 1, **part()}).encode(), cause)


def test_a_manifest_nested_without_end():
    import py_ecc  # noqa: F401  (it lifts Python's limit on recursion)

    assert_refused(PublicManifest.decode, b"[" * 1_000_000, "not JSON")


@pytest.mark.parametrize(
    "growth",
    [
        node("Concat", " ".join(["row"] * 4096), "c", axis=0),
        node("Add", "row column", "c"),
        node("Expand", "row tall", "c"),
        node("Gather", "row zeros", "c"),
    ],
    ids=lambda found: found.op_type,
)
def test_onnx_constants_that_multiply(growth, tmp_path):
    nodes = [
        node("ConstantOfShape", "wide", "row"),
        node("ConstantOfShape", "tall", "column"),
        node("Cast", "column", "zeros", to=7),
        growth,
        node("MatMul", "x c", "y"),
    ]
    path = write(tmp_path / "m.onnx", nodes, [1, 2], wide=[1, 1 << 20], tall=[1 << 20, 1])
    assert_refused(api.Model.from_onnx, path, "makes more than")


@pytest.mark.parametrize(
    "repeated",
    [
        lambda output: node("Neg", "big", output),
        lambda output: node("Cast", "big", output, to=11),
        lambda output: node("CastLike", "big wide", output),
        lambda output: node("MatMul", "x big", output),
        lambda output: node("Gather", "big corner", output, axis=1),
    ],
    ids=["Neg", "Cast", "CastLike", "MatMul", "Gather"],
)
def test_onnx_constants_that_add_up(repeated, tmp_path):
    nodes = [node("ConstantOfShape", "wide", "big"), *(repeated(f"c{n}") for n in range(1000))]
    path = write(tmp_path / "m.onnx", nodes, [1, 2], wide=[2, 1 << 19], corner=0)
    assert_refused(api.Model.from_onnx, path, "constants come to over")


@pytest.mark.parametrize(
    "repeated",
    [
        lambda output: node("Mul", "x two", output),
        lambda output: node("Add", "x x", output),
        lambda output: node("Flatten", "turned", output),
        lambda output: node("MaxPool", "x", output, kernel_shape=[1, 1]),
        lambda output: node("AveragePool", "x", output, kernel_shape=[1, 1]),
        lambda output: node("Pad", "small edges", output),
    ],
    ids=["Mul", "Add", "Flatten", "MaxPool", "AveragePool", "Pad"],
)
def test_onnx_activations_that_add_up(repeated, tmp_path, monkeypatch):
    monkeypatch.setattr(recording, "MAX_HANDLED", 1 << 22)
    nodes = [
        node("Transpose", "x", "turned", perm=[0, 1, 3, 2]),
        node("GlobalMaxPool", "x", "small"),
        *(repeated(f"a{n}") for n in range(1000)),
    ]
    constants = {"two": np.float32(2), "edges": [0, 0, 256, 256] * 2}
    path = write(tmp_path / "m.onnx", nodes, [1, 1, 512, 512], **constants)
    assert_refused(api.Model.from_onnx, path, "operations come to over 4,194,304")


@pytest.mark.parametrize(("kind", "weights"), [("MatMul", " w"), ("Relu", "")])
def test_onnx_scaling_that_many_layers_read(kind, weights, tmp_path):
    nodes = [node("Neg", f"s{n}" if n else "x", f"s{n + 1}") for n in range(600)]
    nodes += [node(kind, f"s{600 - n}{weights}", f"m{n}") for n in range(400)]
    nodes.append(node("Sum", " ".join(f"m{n}" for n in range(400)), "y"))
    path = write(tmp_path / "m.onnx", nodes, [1, 2], w=np.eye(2, dtype=np.float32))
    assert_refused(api.Model.from_onnx, path, "operations come to over 134,217,728")


@pytest.mark.parametrize(
    ("nodes", "axes", "cause"),
    [(1, 70, "70 axes"), (8193, 2, "over 8,192 operations"), (65_537, 2, "over 65,536 nodes")],
)
def test_onnx_graphs_of_a_great_many_parts(nodes, axes, cause, tmp_path):
    path = write(tmp_path / "m.onnx", [node("Relu", "x", "y")] * nodes, [1] * axes)
    assert_refused(api.Model.from_onnx, path, cause)


def test_onnx_tensors_that_claim_the_same_bytes(tmp_path):
    (tmp_path / "data").write_bytes(bytes(1 << 20))
    nodes = [node("Neg", f"t{n}", f"c{n}") for n in range(1000)]
    model = onnx.load(write(tmp_path / "m.onnx", nodes, [1, 2]))
    for n in range(1000):
        tensor = model.graph.initializer.add(name=f"t{n}", data_type=1, dims=[1 << 18])
        tensor.external_data.add(key="location", value="data")
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    assert_refused(api.Model.from_onnx, tmp_path / "m.onnx", "constants come to over")


@pytest.mark.parametrize("kind", ["Reshape", "Expand"])
def test_an_onnx_shape_with_millions_of_axes(kind, tmp_path):
    nodes = [node("Expand", "two many", "sizes"), node(kind, "two sizes", "y")]
    path = write(tmp_path / "m.onnx", nodes, [1, 2], two=2, many=[1 << 24])
    assert_refused(api.Model.from_onnx, path, "over 128 numbers")


@pytest.mark.parametrize(
    ("table", "cause"), [("{0},b\n1,2\n3x,4", "not a number"), ("{0},{0}\n1,2", "more than one")]
)
def test_a_long_column_name_is_cut_short_in_a_message(through_file, table, cause):
    assert_refused(through_file("data.csv", read_data), table.format("w" * MANY).encode(), cause)


def test_a_long_endpoint_is_cut_short_in_a_message():
    table = {"version": 1, "party": {"listen": "w" * MANY}}
    assert_refused(lambda data: parse_config(data, "covey.toml"), table, "HOST:PORT")
