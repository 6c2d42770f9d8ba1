"""Version 1 of the proof and opening files of a model on its own."""

import hashlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from covey.prover import domains
from covey.prover.bn254.curve import SCALAR_BYTES
from covey.prover.layers.base import Parameters
from covey.prover.network.architecture import Architecture
from covey.prover.network.weights import parameters_from_bytes

UNBOUND = (
    "This proof has format version 1, which binds the data only after the prover's own schema has "
    "picked its columns, resized its images, and scaled, clipped and rounded its values to 32 "
    "bits. It also fits other data that gives the same inputs. Ask the prover for a new proof: the "
    "same opening makes one, under the same commitment."
)


def proof_context(commitment: str, inputs: NDArray[np.float32]) -> bytes:
    digest = hashlib.sha256(domains.STANDALONE_CONTEXT + commitment.encode())
    digest.update((inputs + 0.0).astype("<f4", copy=False).data)  # adding makes -0 into 0
    return digest.digest()


def opening_secrets(
    architecture: Architecture, layers: Sequence[bytes], blinders: bytes
) -> tuple[dict[int, Parameters], list[int]]:
    """The parameters from each layer's committed bytes, and the blinders. Raises `ValueError`."""
    parameters = {
        node: parameters_from_bytes(np.frombuffer(rows, np.uint8).reshape(shape[0], -1), shape)
        for (node, shape), rows in zip(architecture.weight_shapes.items(), layers, strict=True)
    }
    starts = range(0, len(blinders), SCALAR_BYTES)
    return parameters, [int.from_bytes(blinders[at : at + SCALAR_BYTES]) for at in starts]
