"""What the rules for torch's functions ask of their operands."""

from collections.abc import Sequence

from covey.client.importers import attention
from covey.client.importers.folding import Constant
from covey.client.importers.graph import Graph
from covey.client.importers.tensors import GraphTensor

Sizes = int | Sequence[int]


def operand_of(graph: Graph, operand: GraphTensor | Constant | float) -> GraphTensor | Constant:
    if isinstance(operand, attention.Flags):
        raise graph.refuse("a mask can only be given to attention; pool by taking one token")
    return operand if isinstance(operand, GraphTensor | Constant) else graph.constant(operand)


def require_fixed(graph: Graph, *tensors: object) -> None:
    """Refuse weights that depend on the input."""
    if not all(tensor is None or isinstance(tensor, Constant) for tensor in tensors):
        raise graph.refuse("its weights depend on the input")
