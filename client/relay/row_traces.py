"""Finding held-out rows again after their inputs have changed, so that none is trained on.

A corrected cell, another rounding in an export or an encoder on another processor gives a row a new
hash. It is then the nearest of the rows that the first split did not have.
"""

import hashlib
import math

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from covey.client.data.examples import Examples, Indices

_DIRECTIONS, _ROWS_AT_ONCE = 32, 256


def traces_of(examples: Examples, places: NDArray[np.uint64], held: Indices) -> bytes:
    """What to keep of a split: every row's hash, and a sketch of each row that is held out."""
    return safetensors.numpy.save({"places": places, "sketches": _sketches(examples, held)})


def found_again(
    traces: bytes, examples: Examples, places: NDArray[np.uint64], held: Indices
) -> Indices:
    """The held-out rows, with a new row in the place of each -1 for which one is left."""
    kept, lost = safetensors.numpy.load(traces), np.flatnonzero(held < 0)
    new = np.flatnonzero(~np.isin(places, kept["places"]))
    if not (len(lost) and len(new)):
        return held
    from scipy.spatial import KDTree  # slow to import

    distances, nearest = KDTree(_sketches(examples, new)).query(kept["sketches"][lost])
    # Of two lost rows with one nearest row, the nearer gets it.
    by_distance = np.argsort(distances, kind="stable")
    winners = by_distance[np.unique(nearest[by_distance], return_index=True)[1]]
    found = held.copy()
    found[lost[winners]] = new[nearest[winners]]
    return found


def _sketches(examples: Examples, rows: Indices) -> NDArray[np.float32]:
    """The rows along a few fixed, random directions, which keep their distances roughly."""
    size = math.prod(examples.inputs.shape[1:])
    draws = np.frombuffer(hashlib.shake_256().digest(size * _DIRECTIONS), np.int8)
    directions = draws.reshape(size, _DIRECTIONS).astype(np.float32)
    parts = np.array_split(rows, len(rows) // _ROWS_AT_ONCE + 1)
    return np.concatenate([examples.inputs[part].reshape(-1, size) @ directions for part in parts])
