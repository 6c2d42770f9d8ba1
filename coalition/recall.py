"""Accuracy class by class."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Classes = NDArray[np.integer[Any]]


def recall_per_class(predictions: Classes, labels: Classes, classes: int) -> NDArray[np.float64]:
    """The share of each class's examples that were recognised; NaN for a class with none."""
    counts = np.bincount(labels, minlength=classes)
    correct = np.bincount(labels[predictions == labels], minlength=classes)
    recall = np.full(len(counts), np.nan)
    np.divide(correct, counts, out=recall, where=counts > 0)
    return recall
