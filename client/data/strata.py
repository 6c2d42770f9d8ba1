"""Groups of examples with like labels, which a fair sample holds in proportion."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.prover.tallies.task import TaskKind

_NUMBER_GROUPS, _TIME_GROUPS = 10, 4


def strata(kind: TaskKind, labels: NDArray[Any]) -> NDArray[np.int64]:
    """Each example's group: its class, its rarest label, its decile, or its event and quartile."""
    if kind is TaskKind.NUMBER:
        return _quantiles(labels, _NUMBER_GROUPS)
    if kind is TaskKind.SURVIVAL:
        groups = np.zeros(len(labels), np.int64)
        for event in np.unique(labels[:, 1]):
            alike = labels[:, 1] == event
            groups[alike] = event * _TIME_GROUPS + _quantiles(labels[alike, 0], _TIME_GROUPS)
        return groups
    if kind is TaskKind.LABELS:
        counts = np.where(labels == 1, labels.sum(axis=0), np.inf)
        return np.where(labels.any(axis=1), counts.argmin(axis=1) + 1, 0)
    return np.unique(labels, return_inverse=True)[1].astype(np.int64)


def _quantiles(values: NDArray[Any], count: int) -> NDArray[np.int64]:
    """Each value's quantile, of `count`. Equal values share one."""
    return np.searchsorted(np.sort(values), values).astype(np.int64) * count // len(values)
