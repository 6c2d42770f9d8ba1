"""Updates of the hidden sum, for tests."""

import numpy as np

from covey.prover.circuit.blocks import UpdateBlock

# Both orientations, two blocks of one kind, a single column, and signals.
BLOCKS = (
    UpdateBlock.of_weights(7, 12),
    UpdateBlock.of_weights(16, 5),
    UpdateBlock.of_weights(1, 12),
    UpdateBlock.of_weights(1, 3),
    UpdateBlock.of_signals(25),
)


def random_update(blocks, weight, seed):
    """Each column is nearly as long as its bound allows."""
    rng, parts = np.random.default_rng(seed), []
    for block in blocks:
        values = rng.normal(size=(block.columns, block.height))
        values *= block.limit(weight) ** 0.5 / np.linalg.norm(values, axis=1, keepdims=True)
        parts.append(np.trunc(values).clip(-127, 127).astype(np.int8).ravel())
    return np.concatenate(parts)
