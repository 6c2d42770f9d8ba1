"""The corners of ONNX's operator definitions: each reads as onnxruntime does, or is refused."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto

from covey.client.importers.operations import InvalidModel
from covey.client.standalone.model import Model
from covey.prover.layers.base import InvalidNetwork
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


def test_rounds_and_bounds_constants_as_a_computed_padding_does(tmp_path):
    nodes = [
        node("Ceil", "sizes", "up"),
        node("Floor", "sizes", "down"),
        node("Max", "up one", "most"),
        node("Min", "down one", "least"),
        node("Clip", "least low", "bounded"),
        node("Mul", "x most", "b"),
        node("Add", "b bounded", "a"),
    ]
    numbers = {"sizes": np.float32([-2.5, 2.5]), "one": np.float32(1), "low": np.float32(-2)}
    assert_matches_onnxruntime(before_dense(tmp_path, nodes, **numbers), normal(4, 2, 2, 2))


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
        ([node("BatchNormalization", "x s s s s", "a")], 6, "training mode"),
        ([node("Dropout", "x", "a")], 6, "training mode"),
        ([node("Unsqueeze", "one", "c", axes=range(5)), node("Max", "x c", "a")], 9, "adds axes"),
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


def test_celu_with_a_negative_alpha(tmp_path):
    path = before_dense(tmp_path, [node("Celu", "x", "a", alpha=-4.0)])
    assert_matches_onnxruntime(path, normal(4, 2, 2, 2))
    with pytest.raises(InvalidNetwork, match="NaN or infinity"):
        Model.from_onnx(before_dense(tmp_path, [node("Celu", "x", "a", alpha=-0.01)]))


@pytest.mark.parametrize("kind", ["ReduceMean", "ReduceMax"])
def test_a_reduction_over_no_axes(kind, tmp_path):
    path = before_dense(tmp_path, [node(kind, "x", "a", noop_with_empty_axes=1)], 18)
    assert_matches_onnxruntime(path, normal(4, 2, 2, 2))


@pytest.mark.parametrize(
    ("nodes", "tensors"),
    [
        (
            [node("Slice", "row start end axis step", "c")],
            {"row": [3, 5], "start": [-9], "end": [-9], "axis": [0], "step": [-1]},
        ),
        (
            [node("Div", "large divisor", "q"), node("Sub", "q near", "c")],
            {"large": [2**62 + 6, -11], "divisor": [2, 3], "near": [2**61, 0]},
        ),
        (
            [
                node("Shape", "scalar", "none"),
                node("Concat", "none two", "sizes", axis=0),
                node("Reshape", "row sizes", "c"),
            ],
            {"scalar": 1, "two": [2], "row": [[3, 5]]},
        ),
    ],
    ids=["backwards from before the start", "whole division", "a scalar's shape"],
)
def test_whole_constants(nodes, tensors, tmp_path):
    nodes = [*nodes, node("Cast", "c", "gain", to=TensorProto.FLOAT), node("Mul", "x gain", "a")]
    assert_matches_onnxruntime(before_dense(tmp_path, nodes, **tensors), normal(4, 2, 2, 2))


@pytest.mark.parametrize(
    ("making", "weights"),
    [
        (node("Concat", "column column", "w"), [[1, 1], [2, 2]]),
        (node("Mul", "square row", "w", broadcast=1, axis=0), [[3, 3], [5, 5]]),
    ],
)
def test_constants_in_opsets_that_onnxruntime_does_not_run(making, weights, tmp_path):
    nodes = [making, node("MatMul", "x w", "a"), node("Dropout", "a", "y", is_test=1)]
    tensors = {"column": [[1.0], [2.0]], "square": np.ones((2, 2)), "row": [3.0, 5.0]}
    model = Model.from_onnx(write(tmp_path / "m.onnx", nodes, [1, 2], 3, **tensors))
    assert model.floats.logits(np.eye(2, dtype=np.float32)).tolist() == weights
