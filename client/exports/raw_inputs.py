"""A schema as ONNX operators, which turn raw values into a network's inputs."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from onnx import GraphProto, TensorProto, helper, numpy_helper

from covey.client.data.cells import ANSWERS, MISSING, as_number
from covey.client.data.columns import UNKNOWN, Column
from covey.client.data.dictionary import Dictionary, entries_for
from covey.client.data.examples import ColumnKind
from covey.client.data.schema import Schema

ML_DOMAIN, ML_OPSET = "ai.onnx.ml", 2
_GAP = UNKNOWN - 1
# Runtimes write an empty cell of a data frame in these ways too.
_GAP_WORDS = (*sorted(MISSING), "None", "NaN")
_TRUTH_WORDS = {**ANSWERS, "1.0": 1.0, "0.0": 0.0}


class _Nodes:
    """A graph in the making. Each new tensor's name starts with `prefix`."""

    def __init__(self, prefix: str) -> None:
        self.graph, self._prefix = GraphProto(), prefix

    def take(self, name: str, element: int, *shape: int) -> str:
        self.graph.input.append(helper.make_tensor_value_info(name, element, ["batch", *shape]))
        return name

    def constant(self, values: ArrayLike, dtype: type = np.float64) -> str:
        name = f"{self._prefix}constant_{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(np.array(values, dtype), name))
        return name

    def add(self, kind: str, *inputs: str, name: str = "", **attributes: Any) -> str:
        name = name or f"{self._prefix}{kind}_{len(self.graph.node)}"
        self.graph.node.append(helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def double(self, tensor: str) -> str:
        return self.add("Cast", tensor, to=TensorProto.DOUBLE)

    def look_up(self, text: str, numbers: Mapping[str, float], default: float) -> str:
        return self.add(
            "LabelEncoder",
            text,
            domain=ML_DOMAIN,
            keys_strings=list(numbers),
            values_floats=list(map(float, numbers.values())),
            default_float=float(default),
        )


def raw_inputs(schema: Schema, said: Dictionary, result: str, prefix: str) -> GraphProto:
    """The graph that gives the tensor `result`. A table has one input for each column."""
    nodes, dtype = _Nodes(prefix), np.float64 if schema.features else np.float32
    if schema.features:
        columns = zip(schema.table_columns, entries_for([*schema.features], said), strict=True)
        parts = [part for column, own in columns for part in _values(nodes, column, own.missing)]
        values = nodes.add("Concat", *parts, axis=1)
    else:
        name = "features" if schema.encoder else "values"
        values = nodes.take(name, TensorProto.FLOAT, *schema.shape)
    steps = {"Sub": schema.offset, "Div": schema.scale, "Max": schema.low, "Min": schema.high}
    for kind, numbers in steps.items():
        values = nodes.add(kind, values, nodes.constant(numbers, dtype))
    nodes.add("Cast", values, name=result, to=TensorProto.FLOAT)
    return nodes.graph


def _values(nodes: _Nodes, column: Column, gap_codes: Sequence[str]) -> list[str]:
    """What `Column.values` gives, as tensors [batch, width]."""
    is_text = column.kind in (ColumnKind.CATEGORY, ColumnKind.YES_NO)
    cells = nodes.take(column.name, TensorProto.STRING if is_text else TensorProto.DOUBLE)
    cells = nodes.add("Unsqueeze", cells, nodes.constant([1], np.int64))
    if column.categories:
        gaps = _in_any_case((word, _GAP) for word in _GAP_WORDS)
        places = _in_any_case((name, place) for place, name in enumerate(column.categories))
        codes = _in_any_case((code, _GAP) for code in gap_codes)
        cells = nodes.look_up(cells, gaps | places | codes, UNKNOWN)
        is_gap = nodes.add("Equal", cells, nodes.constant(_GAP, np.float32))
        each = nodes.constant(range(len(column.categories)), np.float32)
        values = nodes.double(nodes.add("Equal", cells, each))
    else:
        if is_text:
            cells = nodes.double(nodes.look_up(cells, _in_any_case(_TRUTH_WORDS.items()), np.nan))
        is_gap = nodes.add("IsNaN", cells)
        for code in map(as_number, gap_codes):
            if code is not None and column.kind is not ColumnKind.DATE:
                is_gap = nodes.add("Or", is_gap, nodes.add("Equal", cells, nodes.constant(code)))
        values = nodes.add("Where", is_gap, nodes.constant(column.fill), cells)
    if bend := column.bend:
        values = nodes.add("Sub", values, nodes.constant(bend.centre))
        values = nodes.add("Div", values, nodes.constant(bend.width))
        # onnxruntime has Asinh in single precision only.
        values = nodes.double(nodes.add("Asinh", nodes.add("Cast", values, to=TensorProto.FLOAT)))
    return [values, nodes.double(is_gap)] if column.flags_gaps else [values]


def _in_any_case(numbers: Iterable[tuple[str, float]]) -> dict[str, float]:
    """The words in their usual letter cases. ONNX's own folding of case needs a system locale."""
    cases = str.lower, str.upper, str.title, str.capitalize, str
    return {case(word): number for word, number in numbers for case in cases}
