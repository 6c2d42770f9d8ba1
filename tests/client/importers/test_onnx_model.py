import numpy as np
import onnx
import pytest

from covey.client.data.sources import read_data
from covey.client.importers.operations import InvalidModel, UnsupportedOperation
from covey.client.standalone.model import Model
from covey.client.standalone.proving import quantised
from covey.prover.network.inference import infer
from tests.client.importers import zoo
from tests.client.importers.onnx_files import export, node, reference, write

RNG = np.random.default_rng(3)


def normal(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def assert_matches_onnxruntime(path, x):
    zoo.assert_same_function(Model.from_onnx(path).floats.logits(x), reference(path, x))


@pytest.mark.parametrize("make", zoo.ZOO)
@pytest.mark.parametrize(
    "options",
    [
        {"opset_version": 10, "do_constant_folding": False},
        {"opset_version": 13, "dynamic_axes": {"x": {0: "batch"}}},
        {"opset_version": 20},
    ],
    ids=["10", "13", "20"],
)
def test_reads_the_torchscript_exporter(make, options, tmp_path):
    module, x = zoo.build(make)
    assert_matches_onnxruntime(
        export(module, x, tmp_path / "m.onnx", dynamo=False, **options), x[:8]
    )


@pytest.mark.parametrize("make", [zoo.tutorial, zoo.residual, zoo.activations, zoo.odd_windows])
def test_reads_the_dynamo_exporter_with_its_external_data(make, tmp_path):
    module, x = zoo.build(make)
    path = export(module, x, tmp_path / "m.onnx", dynamo=True, external_data=True)
    assert_matches_onnxruntime(path, x[:8])


@pytest.mark.parametrize("auto_pad", ["SAME_UPPER", "SAME_LOWER", "VALID"])
def test_reads_auto_pad_and_matmul_plus_add(auto_pad, tmp_path):
    area = 4 if auto_pad == "VALID" else 12
    nodes = [
        node("Conv", "x k", "a", auto_pad=auto_pad, strides=[2, 2]),
        node("Add", "a c", "b"),
        node("MaxPool", "b", "d", auto_pad=auto_pad, kernel_shape=[2, 2]),
        node("Reshape", "d flat", "e"),
        node("Reshape", "w matrix", "f"),
        node("MatMul", "e f", "g"),
        node("Add", "bias g", "y"),
    ]
    tensors = {"k": normal(2, 1, 2, 3), "c": normal(2, 1, 1), "w": normal(2, area, 3)}
    shapes = {"flat": [0, -1], "matrix": [-1, 3]}
    path = write(
        tmp_path / "m.onnx",
        nodes,
        [1, 1, 6 if area == 4 else 5, 7],
        8,
        bias=normal(1, 3),
        **tensors,
        **shapes,
    )
    assert_matches_onnxruntime(path, normal(4, 1, 6 if area == 4 else 5, 7))


def test_reads_gemm_with_factors_after_a_scaler(tmp_path):
    nodes = [
        node("Sub", "x mean", "a"),
        node("Div", "a spread", "b"),
        node("Gemm", "b w c", "y", alpha=0.5, beta=2.0),
    ]
    tensors = {"mean": normal(5), "spread": normal(5), "w": normal(5, 3), "c": normal(3)}
    assert_matches_onnxruntime(write(tmp_path / "m.onnx", nodes, ["n", 5], **tensors), normal(4, 5))


def test_the_public_lenet_agrees_with_onnxruntime_once_quantised(shared_data):
    path = shared_data / "onnx" / "lenet_4_8_32.onnx"
    pixels = read_data(shared_data / "mnist" / "t10k-images-idx3-ubyte.gz").values
    x = (pixels[:1000, None] / np.float32(255) - 0.1307) / 0.3081
    model = quantised(Model.from_onnx(path), x[:64])
    found = infer(model, model.architecture.input.encode(x)).predictions
    assert (found == reference(path, x).argmax(axis=1)).mean() >= 0.99


@pytest.mark.parametrize(
    ("refused", "cause"),
    [
        (node("LSTM", "x", "a", name="memory"), r"LSTM at node 1 \('memory'\) is not.*recurrent"),
        (node("Relu", "x", "a", domain="other"), "other.Relu at node 1"),
        (node("Concat", "x x", "a", axis=0), "Concat at node 1.*over the batch"),
        (node("Erf", "x", "a"), "Erf at node 1"),
        (node("Div", "x x", "a"), "divides by a value"),
        (node("Pad", "x", "a", mode="reflect", pads=[0, 0, 1, 1] * 2), "only zeros"),
        (node("AveragePool", "x", "a", kernel_shape=[3, 3], pads=[1] * 4), "same count"),
    ],
)
def test_refuses_with_name_place_and_what_is_supported(refused, cause, tmp_path):
    nodes = [refused, node("Flatten", "a", "b"), node("MatMul", "b w", "y")]
    path = write(tmp_path / "m.onnx", nodes, [1, 1, 3, 3], w=normal(9, 2))
    with pytest.raises(UnsupportedOperation, match=f"{cause}.*Covey supports dense"):
        Model.from_onnx(path)


@pytest.mark.parametrize("bad", [np.nan, -np.inf])
def test_refuses_weights_that_are_not_finite(bad, tmp_path):
    path = write(
        tmp_path / "m.onnx", [node("MatMul", "x w", "y")], [1, 2], w=np.float32([[1, 2], [bad, 3]])
    )
    with pytest.raises(InvalidModel, match=r"'w' of MatMul at node 1.*NaN or infinity"):
        Model.from_onnx(path)


def test_refuses_open_sizes_and_other_files(tmp_path):
    path = write(tmp_path / "m.onnx", [node("MatMul", "x w", "y")], [1, "n"], w=normal(2, 2))
    with pytest.raises(InvalidModel, match=r"shape \[1, \?\]"):
        Model.from_onnx(path)
    for content in (b"", b"PK\x03\x04 a pickle", path.read_bytes()[:40]):
        path.write_bytes(content)
        with pytest.raises(InvalidModel, match="not an ONNX model"):
            Model.from_onnx(path)


def test_reads_external_data_only_from_the_models_folder(tmp_path):
    (tmp_path / "inside").mkdir()
    path = write(
        tmp_path / "inside" / "m.onnx", [node("MatMul", "x w", "y")], [1, 2], w=normal(2, 2)
    )
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="w.bin", size_threshold=0)
    assert_matches_onnxruntime(path, normal(3, 2))

    (tmp_path / "inside" / "w.bin").rename(tmp_path / "w.bin")
    model = onnx.load(path, load_external_data=False)
    model.graph.initializer[0].external_data[0].value = "../w.bin"
    path.write_bytes(model.SerializeToString())
    with pytest.raises(InvalidModel, match=r"needs 'w.bin' in the model's folder"):
        Model.from_onnx(path)
