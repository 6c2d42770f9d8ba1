"""What a proof makes public about a batch: the predicted classes and the activation signature."""

from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.prover.layers.base import InvalidNetwork
from covey.prover.network.architecture import Architecture

Predictions = NDArray[np.unsignedinteger[Any]]  # bytes, up to 256 classes

MAX_PROBES = 128  # a neuron's bits are checked as one number, which must not wrap in the field


@dataclass(frozen=True)
class SignatureRule:
    """Which neurons publish activation bits, on how many of the batch's first inputs.

    `frozen` are the nodes that keep their initial weights. They publish nothing, and what they
    compute from public values is public. A layer that reads public values publishes nothing either,
    since chosen probes would give its neurons away, unless it has `min_inputs` inputs or more.
    """

    probes: int = 32
    min_inputs: int | None = None
    frozen: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        if not 0 <= self.probes <= MAX_PROBES:
            raise InvalidNetwork(f"a signature has 0 to {MAX_PROBES} probes, not {self.probes}")

    def probe_count(self, batch_size: int) -> int:
        return min(self.probes, batch_size)

    def bytes_per_neuron(self, batch_size: int) -> int:
        return (self.probe_count(batch_size) + 7) // 8

    def publishing_nodes(self, architecture: Architecture) -> list[int]:
        public, publishing = {0}, []
        for node, layer in architecture.nodes.items():
            reads_public = public.issuperset(layer.sources)
            if node in architecture.weight_shapes and node not in self.frozen:
                inputs = prod(architecture.weight_shapes[node][1:])
                if not reads_public or (self.min_inputs is not None and inputs >= self.min_inputs):
                    publishing.append(node)
            elif reads_public:
                public.add(node)
        return publishing if self.probes else []

    def publishes(self, architecture: Architecture) -> NDArray[np.bool_]:
        """For each neuron, whether it has a row in the signature."""
        nodes, shapes = self.publishing_nodes(architecture), architecture.weight_shapes
        return np.concatenate([np.full(shape[0], node in nodes) for node, shape in shapes.items()])

    def row_count(self, architecture: Architecture) -> int:
        shapes = architecture.weight_shapes
        return sum(shapes[node][0] for node in self.publishing_nodes(architecture))

    def outputs_length(self, architecture: Architecture, batch_size: int) -> int:
        rows = self.row_count(architecture)
        return batch_size * architecture.prediction_bytes + rows * self.bytes_per_neuron(batch_size)


NO_SIGNATURE = SignatureRule(probes=0)


def encode_signature(signature: NDArray[np.bool_]) -> bytes:
    """A big-endian number for each neuron, whose bit p is that of probe p."""
    return np.packbits(signature, axis=1, bitorder="little")[:, ::-1].tobytes()


@dataclass(frozen=True, eq=False)
class Outputs:
    """A proof's outputs. `predictions` is [batch]; `signature` [neurons that publish, probes]."""

    predictions: Predictions
    signature: NDArray[np.bool_]

    def encode(self) -> bytes:
        """Each prediction as a big-endian number, and then the signature."""
        classes = self.predictions.astype(self.predictions.dtype.newbyteorder(">"))
        return classes.tobytes() + encode_signature(self.signature)

    @classmethod
    def decode(
        cls, architecture: Architecture, batch_size: int, rule: SignatureRule, data: bytes
    ) -> "Outputs":
        expected = rule.outputs_length(architecture, batch_size)
        if len(data) != expected:
            raise InvalidNetwork(f"the outputs take {expected} bytes, not {len(data)}")
        width = architecture.prediction_bytes
        classes = np.frombuffer(data, f">u{width}", batch_size).astype(f"u{width}")
        rows = np.frombuffer(data, np.uint8)[batch_size * width :].reshape(
            rule.row_count(architecture), rule.bytes_per_neuron(batch_size)
        )
        bits = np.unpackbits(rows[:, ::-1], axis=1, bitorder="little")
        return cls(classes, bits[:, : rule.probe_count(batch_size)].astype(np.bool_))
