"""The corners of ONNX's operator definitions: each reads as onnxruntime does, or is refused."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto

from covey.client.importers.operations import InvalidModel
from covey.client.standalone.model import Model
from tests.client.importers.onnx_files import node, reference, write
from tests.client.importers.test_onnx_model import assert_matches_onnxruntime, normal

DENSE = [node("Flatten", "a", "flat"), node("MatMul", "flat w", "y")]
LARGEST = float(np.finfo(np.float32).max)


def before_dense(path, nodes, opset=13, **tensors):
    """The nodes lead from x to a, both of shape [1, 2, 2, 2]."""
    return write(path / "m.onnx", [*nodes, *DENSE], [1, 2, 2, 2], opset, w=normal(8, 3), **tensors)


@pytest.mark.parametrize("kind", ["Softmax", "LogSoftmax"])
def test_softmax_runs_over_all_later_axes_until_opset_13(kind, tmp_path):
    nodes, x = [node("Conv", "x k", "a"), node(kind, "a", "y")], normal(8, 1, 2, 2)
    old, new = (
        write(tmp_path / f"{opset}.onnx", nodes, [1, 1, 2, 2], opset, k=normal(3, 1, 2, 2))
        for opset in (12, 13)
    )
    assert (Model.from_onnx(old).floats.predict(x) == reference(old, x).argmax(axis=1)).all()
    with pytest.raises(InvalidModel, match="two or more classes"):
        Model.from_onnx(new)


def test_cast_like_gives_a_constant_the_other_type(tmp_path):
    nodes = [
        node("CastLike", "one x", "real_one"),
        node("Div", "real_one four", "quarter"),
        node("CastLike", "gain one", "whole_gain"),
        node("CastLike", "whole_gain x", "real_gain"),
        node("Add", "x quarter", "b"),
        node("Mul", "b real_gain", "a"),
    ]
    path = before_dense(tmp_path, nodes, 15, one=1, four=np.float32(4), gain=np.float32(2.5))
    assert_matches_onnxruntime(path, normal(4, 2, 2, 2))


def test_a_clip_at_the_largest_float_is_open_at_that_end(tmp_path):
    path = before_dense(tmp_path, [node("Clip", "x", "a", min=0.0, max=LARGEST)], 10)
    assert_matches_onnxruntime(path, normal(4, 2, 2, 2))
    assert "lookup" not in {
        layer.kind for layer in Model.from_onnx(path).floats.architecture.layers
    }


@pytest.mark.parametrize(
    ("nodes", "opset", "cause"),
    [
        ([node("Max", "x half one", "a")], 13, "more than two operands"),
        ([node("Min", "x one half", "a")], 13, "more than two operands"),
        ([node("CastLike", "x whole", "b"), node("Cast", "b", "a", to=1)], 15, "whole numbers"),
        ([node("BatchNormalization", "x s s s s", "a", spatial=0)], 7, "each of 2 channels"),
    ],
)
def test_refuses_what_it_would_read_as_another_function(nodes, opset, cause, tmp_path):
    tensors = {"half": np.float32(0.5), "one": np.float32(1), "whole": 1, "s": normal(2, 2, 2) ** 2}
    with pytest.raises(InvalidModel, match=cause):
        Model.from_onnx(before_dense(tmp_path, nodes, opset, **tensors))


def test_refuses_ties_that_go_to_the_last_class(tmp_path):
    nodes = [node("MatMul", "x w", "a"), node("ArgMax", "a", "y", axis=1, select_last_index=1)]
    with pytest.raises(InvalidModel, match="last of tied classes"):
        Model.from_onnx(write(tmp_path / "m.onnx", nodes, [1, 2], w=normal(2, 3)))


def test_an_input_of_whole_numbers_is_cast_before_any_arithmetic(tmp_path):
    def read(*nodes):
        model = onnx.load(path := before_dense(tmp_path, nodes, two=2))
        model.graph.input[0].type.tensor_type.elem_type = TensorProto.INT64
        onnx.save(model, path)
        return path, Model.from_onnx(path)

    x, cast = np.arange(16).reshape(2, 2, 2, 2), node("Cast", "b", "a", to=TensorProto.FLOAT)
    path, _ = read(node("Transpose", "x", "b", perm=[0, 3, 1, 2]), cast)
    assert_matches_onnxruntime(path, x)
    with pytest.raises(InvalidModel, match=r"Div at node 2.*whole numbers"):
        read(node("Identity", "x", "c"), node("Div", "c two", "b"), cast)


def test_names_need_not_be_utf_8(tmp_path):
    nodes = [node("MatMul", "x w", "inner"), node("Identity", "inner", "y")]
    path = write(tmp_path / "m.onnx", nodes, [1, 2], w=np.eye(2, dtype=np.float32))
    path.write_bytes(path.read_bytes().replace(b"inner", b"inn\xe9r"))
    assert Model.from_onnx(path).floats.logits(np.float32([[3, 4]])).tolist() == [[3, 4]]
