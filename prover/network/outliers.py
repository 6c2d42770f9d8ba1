"""Wild values: the few that lie so far from all others that a range must not stretch to them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_FEWEST_SAMPLES = 8
_MOST_WILD = 0.02  # of a feature's values, at each end
_VALUES_AT_ONCE = 1 << 18
_OUTNUMBERED = 3
_GAP = 4  # how many times the span of the other values lies between them and a wild one


def without_wild_values(samples: NDArray[Any]) -> NDArray[Any]:
    """The samples with each wild value moved to the nearest value that is not wild.

    Each feature of a vector is judged on its own, and an image's pixels all together.
    """
    if len(samples) < _FEWEST_SAMPLES:
        return samples
    rows = samples.reshape(len(samples), -1)
    is_vector = samples.ndim == 2
    judged = rows if is_vector else np.concatenate([rows.min(axis=1), rows.max(axis=1)])[:, None]
    at_once = max(_VALUES_AT_ONCE // len(judged), 1)
    parts = np.split(judged, range(at_once, judged.shape[1], at_once), axis=1)
    low, high = np.hstack([*map(_usual_ends, parts)])
    if (low == judged.min(axis=0)).all() and (high == judged.max(axis=0)).all():
        return samples
    return np.asarray(samples.clip(low.astype(samples.dtype), high.astype(samples.dtype)))


def _usual_ends(features: NDArray[Any]) -> NDArray[np.float64]:
    ordered = np.sort(np.asfortranarray(features), axis=0).astype(np.float64, copy=False)
    return np.array([-_highest_usual(-ordered[::-1]), _highest_usual(ordered)])


def _highest_usual(ordered: NDArray[np.float64]) -> NDArray[np.float64]:
    most = max(1, int(_MOST_WILD * len(ordered)))
    below, above = ordered[-most - 1 : -1], ordered[-most:]
    # The other end may be wild too. It counts only where nothing else varies.
    spans = below - np.where(below > ordered[most], ordered[most], ordered[0])
    # Of a feature that is nearly always zero, the few other values are all that there is to keep.
    varying = np.cumsum(ordered != ordered[len(ordered) // 2], axis=0)[-most - 1 : -1]
    is_rare = varying >= _OUTNUMBERED * np.arange(most, 0, -1)[:, None]
    is_edge = is_rare & (spans > 0) & (above - below > _GAP * spans)
    return np.asarray(np.where(is_edge, below, ordered[-1]).min(axis=0))
