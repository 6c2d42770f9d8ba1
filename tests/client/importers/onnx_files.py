"""ONNX files from torch's exporters and by hand, and onnxruntime as their reference."""

import warnings

import numpy as np
import onnx
import onnxruntime
import torch
from onnx import TensorProto, helper, numpy_helper


def export(module, x, path, **options):
    with warnings.catch_warnings(action="ignore"):
        arguments = (torch.from_numpy(x[:1]),)
        torch.onnx.export(module, arguments, path, input_names=["x"], verbose=False, **options)
    return path


def write(path, nodes, shape, opset=13, **tensors):
    """A graph from the input `x` to the output `y`."""
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(np.asarray(found), name) for name, found in tensors.items()],
    )
    opsets = [helper.make_opsetid("", opset)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
    return path


def node(kind, inputs, output, **attributes):
    return helper.make_node(kind, inputs.split(" "), [output], **attributes)


def reference(path, x):
    """One input at a time, since a file may fix its batch at 1."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    # Its fused kernels for 8 bits overflow on some processors.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options)
    name = session.get_inputs()[0].name
    return np.stack([session.run(None, {name: sample[None]})[0].ravel() for sample in x])
