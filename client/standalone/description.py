"""An architecture's layers in words, for a model's owner and for the verifier of a proof."""

from dataclasses import dataclass
from math import prod

from covey.prover.network.architecture import Architecture


@dataclass(frozen=True)
class LayerSummary:
    """One layer in words. Layers count from 1, and source 0 is the input."""

    kind: str
    sources: tuple[int, ...]
    shape: tuple[int, ...]
    parameters: int


def describe_layers(architecture: Architecture) -> list[LayerSummary]:
    summaries = []
    for node, layer in architecture.nodes.items():
        kind = layer.describe() + (", relu" if layer.relu else "")
        shape, weights = architecture.shapes[node], architecture.weight_shapes.get(node, (0,))
        shown = shape[:1] if shape[1:] == (1, 1) else shape
        summaries.append(LayerSummary(kind, layer.sources, shown, prod(weights) + weights[0]))
    return summaries
