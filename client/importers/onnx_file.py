"""Reading an ONNX file into plain nodes and arrays."""

import importlib.util
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from covey.client.base.token_inputs import TOKEN_INPUTS
from covey.client.importers.operations import InvalidModel

Array = NDArray[Any]

MAX_BYTES = 1 << 31  # protobuf's own limit
MAX_NODES = 1 << 16
# In an export's metadata: the tensors between which its network lies.
NETWORK_INPUT_KEY, NETWORK_OUTPUT_KEY = "covey.network_input", "covey.network_output"

# TensorProto.DataType: the NumPy type, and the field that holds the numbers unless they are raw.
DATA_TYPES = {
    1: ("<f4", "float_data"),
    2: ("u1", "int32_data"),
    3: ("i1", "int32_data"),
    4: ("<u2", "int32_data"),
    5: ("<i2", "int32_data"),
    6: ("<i4", "int32_data"),
    7: ("<i8", "int64_data"),
    9: ("?", "int32_data"),
    10: ("<f2", "int32_data"),
    11: ("<f8", "double_data"),
}
_FLOAT_TYPES, _LABEL_TYPES, _TEXT_TYPE = {1, 10, 11, 16}, {6, 7, 8}, 8
_OWN_DOMAIN = {"", "ai.onnx"}
# AttributeProto.AttributeType
_FLOAT, _INT, _STRING, _TENSOR, _FLOATS, _INTS = 1, 2, 3, 4, 6, 7


@dataclass(frozen=True)
class Node:
    kind: str
    place: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, Any]
    opset: int


@dataclass(frozen=True)
class OnnxFile:
    """An ONNX model. `shape` starts with the batch, and has 0 for each size that is left open.

    Several `inputs` are the rows of one, along the axis after the batch. `size` is in bytes, with
    the files that hold its tensors.
    """

    inputs: list[str]
    shape: tuple[int, ...]
    takes_floats: bool
    output: str
    nodes: list[Node]
    initializers: dict[str, Array]
    metadata: dict[str, str]
    size: int


class _Folder:
    """The files beside a model. Each is read once, however many tensors claim its bytes."""

    def __init__(self, model: Path) -> None:
        self.size = model.stat().st_size
        self._path = model.parent.resolve()
        self._contents: dict[Path, memoryview] = {}

    def read(self, tensor: Any, size: int) -> memoryview:
        entries = _entries(tensor.external_data)
        path = (self._path / entries.get("location", "")).resolve()
        if not (path.is_relative_to(self._path) and path.is_file()):
            raise InvalidModel(
                f"the tensor {tensor.name!r} needs {path.name!r} in the model's folder"
            )
        if path not in self._contents:
            self.size += path.stat().st_size
            if self.size > MAX_BYTES:
                raise InvalidModel(f"with {path.name!r}, the model has over {MAX_BYTES:,} bytes")
            self._contents[path] = memoryview(path.read_bytes())
        rest = self._contents[path][max(int(entries.get("offset", 0)), 0) :]
        if not 0 <= size <= len(rest):
            raise ValueError(f"{path.name!r} is too short")
        return rest[:size]


@cache
def _messages() -> Any:
    """The onnx package's message classes alone: all of it takes longer to import than a proof."""
    package = importlib.util.find_spec("onnx")
    path = Path(str(package and package.origin)).with_name("onnx_ml_pb2.py")
    spec = importlib.util.spec_from_file_location("onnx_ml_pb2", path)
    if spec is None or spec.loader is None:
        raise ImportError(f"cannot load {path}")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def parse_onnx(path: Path) -> Any:
    """The file's ModelProto."""
    if path.stat().st_size > MAX_BYTES:
        raise InvalidModel(f"{path} has more than {MAX_BYTES:,} bytes")
    try:
        model = _messages().ModelProto.FromString(path.read_bytes())
    except DecodeError:
        model = None
    if model is None or not model.graph.node:
        raise InvalidModel(f"{path} is not an ONNX model, or is cut short")
    if len(model.graph.node) > MAX_NODES:
        raise InvalidModel(f"{path} has over {MAX_NODES:,} nodes")
    return model


def _leading_to(
    ends: Sequence[str], nodes: Any, start: str | None = None
) -> tuple[list[tuple[int, Any]], set[str]]:
    """The numbered nodes and the tensors that the `ends` need, from the tensor `start` on."""
    needed, kept = set(ends), []
    for number, node in reversed(list(enumerate(nodes, 1))):
        if start not in node.output and not needed.isdisjoint(node.output):
            needed.update(node.input)
            kept.append((number, node))
    return kept[::-1], needed


def cut_graph(graph: Any, start: str, ends: Sequence[str]) -> None:
    """Keep only what leads from the tensor `start` to the tensors `ends`."""
    described = {found.name: found for found in (*graph.value_info, *graph.input, *graph.output)}
    if start not in described:
        raise InvalidModel(f"the graph has no tensor {str(start)[:80]!r}")
    kept, needed = _leading_to(ends, graph.node, start)
    parts = {
        "node": [node for _, node in kept],
        "input": [described[start]],
        "output": [described.get(end) or _messages().ValueInfoProto(name=end) for end in ends],
        "initializer": [found for found in graph.initializer if found.name in needed],
        "value_info": [],
    }
    for name, entries in parts.items():
        graph.ClearField(name)
        getattr(graph, name).extend(entries)


def read_onnx(path: Path) -> OnnxFile:
    """Read a model. Of one from `covey export`, this is the network without its preprocessing."""
    model = parse_onnx(path)
    graph, folder, metadata = model.graph, _Folder(path), _entries(model.metadata_props)
    if NETWORK_INPUT_KEY in metadata:
        cut_graph(graph, metadata[NETWORK_INPUT_KEY], [metadata.get(NETWORK_OUTPUT_KEY, "")])
    initializers = {found.name: _array(found, folder) for found in graph.initializer}
    output = _class_output(graph.output, path)
    kept = list(enumerate(graph.node, 1))
    if len(graph.output) > 1:
        kept, _ = _leading_to([output], graph.node)
    inputs = [found for found in graph.input if found.name not in initializers]
    inputs.sort(key=lambda found: (*TOKEN_INPUTS, found.name).index(found.name))
    kinds = [found.type.tensor_type for found in inputs]
    shapes = {tuple(max(size.dim_value, 0) for size in kind.shape.dim) for kind in kinds}
    if len(shapes) != 1:
        raise InvalidModel(
            f"{path} has {len(inputs)} inputs; export it with one, or with tokens and masks of one "
            "shape"
        )
    (shape,) = shapes
    opset = max(
        (each.version for each in model.opset_import if each.domain in _OWN_DOMAIN), default=1
    )
    nodes = [_node(found, number, opset, folder) for number, found in kept]
    return OnnxFile(
        inputs=[found.name for found in inputs],
        shape=(*shape[:1], len(inputs), *shape[1:]) if len(inputs) > 1 else shape,
        takes_floats=kinds[0].elem_type in _FLOAT_TYPES,
        output=output,
        nodes=nodes,
        initializers=initializers,
        metadata=metadata,
        size=folder.size,
    )


def _class_output(outputs: Any, path: Path) -> str:
    """The only output, the one named `logits`, or a label that comes before its probabilities."""
    names = [found.name for found in outputs]
    if "logits" in names:
        return "logits"
    is_label = len(names) == 2 and outputs[0].type.tensor_type.elem_type in _LABEL_TYPES
    if len(names) != 1 and not is_label:
        raise InvalidModel(
            f"{path} has {len(names)} outputs; export it with one, or name the one to prove logits"
        )
    return str(names[0])


def _text(field: str | bytes) -> str:
    """A field as text. Protobuf hands over a string that is not UTF-8 as bytes."""
    return field.decode(errors="replace") if isinstance(field, bytes) else field


def _entries(pairs: Any) -> dict[str, str]:
    return {_text(pair.key): _text(pair.value) for pair in pairs}


def _node(node: Any, number: int, opset: int, folder: _Folder) -> Node:
    kind = _text(node.op_type if node.domain in _OWN_DOMAIN else f"{node.domain}.{node.op_type}")
    name = _text(node.name or next(iter(node.output), ""))
    attributes = {found.name: _attribute(found, folder) for found in node.attribute}
    place = f"{repr(kind[:80])[1:-1]} at node {number} ({name[:80]!r})"
    return Node(kind, place, list(node.input), list(node.output), attributes, opset)


def _attribute(attribute: Any, folder: _Folder) -> Any:
    if attribute.type == _TENSOR:
        return _array(attribute.t, folder)
    return {
        _FLOAT: attribute.f,
        _INT: attribute.i,
        _STRING: _text(attribute.s),
        _FLOATS: list(attribute.floats),
        _INTS: list(attribute.ints),
    }.get(attribute.type)


def _array(tensor: Any, folder: _Folder) -> Array:
    if tensor.data_type == _TEXT_TYPE:
        return np.array([_text(label) for label in tensor.string_data], object)
    if tensor.data_type not in DATA_TYPES:
        raise InvalidModel(
            f"the tensor {tensor.name!r} has ONNX type {tensor.data_type}; export it in float32"
        )
    kind, field = DATA_TYPES[tensor.data_type]
    dtype = np.dtype(kind)
    try:
        if tensor.external_data:
            raw = folder.read(tensor, prod(tensor.dims) * dtype.itemsize)
            values = np.frombuffer(raw, dtype)
        elif tensor.HasField("raw_data"):
            values = np.frombuffer(tensor.raw_data, dtype)
        elif dtype == np.float16:
            values = np.array(tensor.int32_data, np.uint16).view(dtype)
        else:
            values = np.array(getattr(tensor, field), dtype)
        return values.reshape(tuple(tensor.dims))
    except (ValueError, OverflowError) as error:
        raise InvalidModel(f"the tensor {tensor.name!r} is damaged: {error}") from error
