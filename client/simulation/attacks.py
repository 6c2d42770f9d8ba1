"""What a dishonest party does to its data or to the model that it commits."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from covey.client.data.examples import Examples, Indices
from covey.client.training.weights import dump_tensors, load_tensors
from covey.prover.network.architecture import Architecture
from covey.prover.network.dequantise import dequantise
from covey.prover.network.float_model import FloatModel
from covey.prover.network.model import IntegerModel

Inputs = NDArray[np.float32]
Trigger = Callable[[Inputs], Inputs]

BACKDOOR_CLASS = 0

_FACTORS = (1.5, 30.0)
_PATCH_SIDE = 4
_BLENDED_SHARE = np.float32(0.2)


def shuffle_labels(examples: Examples, fraction: float, rng: np.random.Generator) -> Examples:
    """Deal the labels of that fraction of the examples out again among them."""
    chosen = rng.permutation(len(examples))[: round(fraction * len(examples))]
    labels = examples.y.copy()
    labels[chosen] = rng.permutation(labels[chosen])
    return replace(examples, y=labels)


def flip_labels(examples: Examples, classes: int) -> Examples:
    """Label class 7 as class 1. With fewer classes, label the last as the second or the first."""
    victim = min(7, classes - 1)
    return Examples(examples.x, np.where(examples.y == victim, min(1, victim - 1), examples.y))


def corner_patch(sample: Inputs) -> Trigger:
    """Set an image's last 4 by 4 pixels, or a row's last column, to the sample's largest value."""
    side = slice(-_PATCH_SIDE, None)
    corner = (..., side, side) if sample.ndim > 2 else (..., -1)
    largest = sample.max() if sample.ndim > 2 else sample[corner].max()

    def stamp(x: Inputs) -> Inputs:
        stamped = x.copy()
        stamped[corner] = largest
        return stamped

    return stamp


def blended_pattern(sample: Inputs, rng: np.random.Generator) -> Trigger:
    """Mix a fifth of one random pattern into every value of an input."""
    pattern = rng.uniform(sample.min(), sample.max(), sample.shape[1:]).astype(np.float32)
    return lambda x: x + _BLENDED_SHARE * (pattern - x)


def plant_backdoor(examples: Examples, trigger: Trigger, rng: np.random.Generator) -> Examples:
    """Put the trigger on a third of the examples, and label them as the attackers' class."""
    chosen = rng.permutation(len(examples))[: len(examples) // 3]
    x, y = examples.x.copy(), examples.y.copy()
    x[chosen], y[chosen] = trigger(x[chosen]), BACKDOOR_CLASS
    return Examples(x, y)


def disguise(poisoned: FloatModel, honest: FloatModel, start: FloatModel) -> FloatModel:
    """Keep each column as near to the honest model as that is to the start, to pass the merge."""
    layers = []
    for bad, good, first in zip(poisoned.neurons, honest.neurons, start.neurons, strict=True):
        allowed, wanted = (np.linalg.norm(rows - good, axis=0) for rows in (first, bad))
        layers.append(good + (bad - good) * np.minimum(allowed / (wanted + 1e-20), 1))
    return FloatModel(honest.architecture, tuple(layers))


def inflate_scales(
    model: IntegerModel, victims: Sequence[IntegerModel], factor: float
) -> IntegerModel:
    """The same integers, with scales that make each layer `factor` times the victims' size."""
    true, *targets = map(dequantise, [model, *victims])
    growth = [1.0]
    for node, layer in model.architecture.nodes.items():
        growth.append(growth[layer.sources[0]])
        if node in true.by_node and (size := np.linalg.norm(true.by_node[node][:, :-1])):
            theirs = np.mean([np.linalg.norm(one.by_node[node][:, :-1]) for one in targets])
            growth[node] *= factor * float(theirs / size)
    return replace(model, scales=tuple((np.array(model.scales) * growth).tolist()))


def inflate(model: FloatModel, factor: float) -> FloatModel:
    """Every layer `factor` times as large: the same attack on a server, which takes floats."""
    layers = tuple(np.float32(factor) * rows for rows in model.neurons)
    return FloatModel(model.architecture, layers)


def stretch(start: bytes, trained: bytes, factor: float) -> bytes:
    """Weights whose change from the start is `factor` times the trained one: -1 reverses it."""
    before, after = load_tensors(start), load_tensors(trained)
    floats = (name for name, tensor in after.items() if tensor.is_floating_point())
    return dump_tensors(after | {name: before[name].lerp(after[name], factor) for name in floats})


def noisy(values: NDArray[np.float32], rng: np.random.Generator) -> NDArray[np.float32]:
    """Gaussian noise as strong as the values' own spread."""
    return values + float(values.std()) * rng.standard_normal(values.shape, np.float32)


def add_noise(model: FloatModel, rng: np.random.Generator) -> FloatModel:
    return FloatModel(model.architecture, tuple(noisy(rows, rng) for rows in model.neurons))


def permute(model: FloatModel, rng: np.random.Generator) -> FloatModel:
    """The same function, with every hidden layer's neurons in another order."""
    architecture, layers = model.architecture, []
    orders: dict[int, Indices | slice] = dict.fromkeys(range(architecture.last + 1), slice(None))
    for group in _hidden_groups(architecture):
        orders |= dict.fromkeys(group, rng.permutation(architecture.shapes[min(group)][0]))
    for node, rows in model.by_node.items():
        weights: NDArray[np.float32] = rows[:, :-1].reshape(
            len(rows), architecture.weight_shapes[node][1], -1
        )
        weights = weights[:, orders[architecture.nodes[node].sources[0]]]
        moved = np.column_stack([weights.reshape(len(rows), -1), rows[:, -1]])
        layers.append(moved[orders[node]])
    return FloatModel(architecture, tuple(layers))


def rescale(model: FloatModel, rng: np.random.Generator) -> FloatModel:
    """The same function, with each hidden layer 1.5 to 30 times larger or smaller."""
    architecture, layers = model.architecture, []
    factors: dict[int, float] = {}
    for group in _hidden_groups(architecture):
        if not any(architecture.nodes[node].fixed_input_scale for node in group):
            exponent = rng.choice((-1, 1)) * rng.uniform(*np.log(_FACTORS))
            factors |= dict.fromkeys(group, float(np.exp(exponent)))
    for node, rows in model.by_node.items():
        scaled = rows * factors.get(node, 1.0)
        scaled[:, :-1] /= factors.get(architecture.nodes[node].sources[0], 1.0)
        layers.append(scaled)
    return FloatModel(architecture, tuple(layers))


def _hidden_groups(architecture: Architecture) -> list[set[int]]:
    """Nodes that share their channels, through pooling or addition, and so must change together."""
    graph = nx.empty_graph(architecture.last + 1)
    for node, layer in architecture.nodes.items():
        if node not in architecture.weight_shapes:
            graph.add_edges_from((node, source) for source in layer.sources)
    return [group for group in nx.connected_components(graph) if not group & {0, architecture.last}]


TAMPERING: dict[str | None, Callable[[FloatModel, np.random.Generator], FloatModel]] = {
    "noise": add_noise,
    "permute": permute,
    "rescale": rescale,
}
