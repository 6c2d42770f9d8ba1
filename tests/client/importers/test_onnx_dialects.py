"""ONNX as scikit-learn's converter, Keras and onnxruntime's quantiser write it."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnxruntime import quantization
from PIL import Image

from covey.client.importers.operations import InvalidModel
from covey.client.standalone.model import Model
from tests.client.importers import zoo
from tests.client.importers.onnx_files import export, node, reference, write
from tests.client.importers.test_onnx_model import assert_matches_onnxruntime, normal

ML = "ai.onnx.ml"


def labelled(path, nodes, kind=TensorProto.INT64, **tensors):
    """A graph whose output y is a label, and which also gives p if it has that."""
    model = onnx.load(write(path / "m.onnx", nodes, ["n", 5], **tensors))
    model.opset_import.append(helper.make_opsetid(ML, 1))
    model.graph.output[0].type.tensor_type.elem_type = kind
    if any("p" in found.output for found in nodes):
        model.graph.output.append(helper.make_tensor_value_info("p", TensorProto.FLOAT, None))
    onnx.save(model, path / "m.onnx")
    return path / "m.onnx"


def assert_same_labels(path):
    x = normal(40, 5)
    expected = reference(path, x).ravel()
    assert len(set(expected)) > 1
    assert (Model.from_onnx(path).floats.predict(x) == expected).all()


def linear_classifier(labels, rows):
    scaler = node("Scaler", "x", "a", domain=ML, offset=normal(5) / 4, scale=normal(5))
    weights = {"coefficients": normal(rows * 5), "intercepts": normal(rows) / 4}
    return scaler, helper.make_node(
        "LinearClassifier", ["a"], ["y", "p"], domain=ML, classlabels_ints=labels, **weights
    )


@pytest.mark.parametrize(("classes", "rows"), [(2, 1), (2, 2), (4, 4)])
def test_reads_a_scaler_and_a_linear_classifier(classes, rows, tmp_path):
    assert_same_labels(labelled(tmp_path, linear_classifier(range(classes), rows)))


def test_refuses_labels_that_are_not_the_numbers_of_their_classes(tmp_path):
    with pytest.raises(InvalidModel, match=r"classes are \[-1, 1\].*LabelEncoder"):
        Model.from_onnx(labelled(tmp_path, linear_classifier([-1, 1], 2)))


def test_reads_a_binary_perceptron_with_its_two_chances(tmp_path):
    nodes = [
        node("MatMul", "x w", "a"),
        node("Sigmoid", "a", "yes"),
        node("Sub", "one yes", "no"),
        node("Concat", "no yes", "p", axis=1),
        node("ArgMax", "p", "place", axis=1),
        node("ArrayFeatureExtractor", "classes place", "label", domain=ML),
        node("Reshape", "label flat", "y"),
    ]
    tensors = {"w": normal(5, 1), "one": np.float32(1), "flat": [-1]}
    assert_same_labels(labelled(tmp_path, nodes, classes=[0, 1], **tensors))
    with pytest.raises(InvalidModel, match=r"classes are \[1, 0\]"):
        Model.from_onnx(labelled(tmp_path, nodes, classes=[1, 0], **tensors))


@pytest.mark.parametrize(
    "ending",
    [node("Greater", "chance cut", "b"), node("Less", "cut a", "b"), node("Round", "chance", "b")],
    ids=["of the chance", "of the logit", "by rounding"],
)
def test_reads_a_final_threshold(ending, tmp_path):
    nodes = [node("MatMul", "x w", "a"), node("Sigmoid", "a", "chance"), ending]
    nodes.append(node("Cast", "b", "y", to=TensorProto.INT64))
    assert_same_labels(labelled(tmp_path, nodes, w=normal(5, 1), cut=np.float32(0.7)))


def test_reads_softplus_with_its_guard_against_overflow(tmp_path):
    nodes = [
        node("Softplus", "x", "soft"),
        node("Greater", "x limit", "large"),
        node("Where", "large x soft", "a"),
        node("MatMul", "a w", "y"),
    ]
    path = write(tmp_path / "m.onnx", nodes, [1, 5], w=normal(5, 3), limit=np.float32(20))
    assert_matches_onnxruntime(path, normal(8, 5))
    write(path, nodes, [1, 5], w=normal(5, 3), limit=np.float32(1))
    with pytest.raises(InvalidModel, match="at node"):
        Model.from_onnx(path)


def test_reads_channels_last_and_gives_it_image_files_so(tmp_path):
    nodes = [
        node("Pad", "x edges", "padded"),
        node("Transpose", "padded", "a", perm=[0, 3, 1, 2]),
        node("Conv", "a k", "b"),
        node("Transpose", "b", "c", perm=[0, 2, 3, 1]),
        node("Flatten", "c", "d"),
        node("MatMul", "d w", "y"),
    ]
    tensors = {"edges": [0, 1, 0, 0, 0, 0, 1, 0], "k": normal(2, 3, 6, 5), "w": normal(8, 3)}
    path = write(tmp_path / "m.onnx", nodes, [1, 6, 5, 3], **tensors)
    pixels = np.random.default_rng(0).integers(256, size=(1, 6, 5, 3), dtype=np.uint8)
    assert_matches_onnxruntime(path, pixels / np.float32(255))
    (folder := tmp_path / "images").mkdir()
    Image.fromarray(pixels[0]).save(folder / "one.png")
    input_format = Model.from_onnx(path).input_format
    for batch in input_format.read(folder), input_format.take(pixels, scaled=False):
        assert np.allclose(batch.inputs * 255, pixels, atol=1e-3)


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, x):
        self.batches = iter({"x": sample[None]} for sample in x)

    def get_next(self):
        return next(self.batches, None)


@pytest.mark.parametrize("form", ["static", "per channel", "dynamic"])
def test_reads_a_quantised_file_up_to_its_rounding(form, tmp_path):
    module, x = zoo.build(zoo.residual)
    floats, path = export(module, x, tmp_path / "m.onnx", dynamo=False), tmp_path / "q.onnx"
    if form == "dynamic":
        quantization.quantize_dynamic(floats, path, weight_type=quantization.QuantType.QUInt8)
    else:
        quantization.quantize_static(floats, path, Calibration(x), per_channel=form != "static")
    expected = reference(path, x)
    assert np.abs(Model.from_onnx(path).floats.logits(x) - expected).max() < 0.03 * np.ptp(expected)
