"""A party's score, to the digit as the contract gives it."""

from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from covey.prover.tallies.counting import Tally

MILLION = 1_000_000

ScoreRule = Literal["balanced", "count"]


def score_predictions(
    predictions: NDArray[np.integer[Any]], labels: NDArray[np.integer[Any]], rule: ScoreRule
) -> int:
    """The share of correct answers in millionths; "balanced" weighs the batch's classes equally."""
    groups = labels if rule == "balanced" else np.zeros_like(labels)
    examples = np.bincount(groups)
    correct = np.bincount(groups[predictions == labels], minlength=len(examples))
    present = examples > 0
    return int((correct[present] * MILLION // examples[present]).sum() // present.sum())


def parts_of(tally: "Tally") -> NDArray[np.float64]:
    """The metric for each share, such as a class's recall or a label's AUC. NaN where undefined."""
    pairs = zip(tally.misses, tally.totals, strict=True)
    return np.array([(total - missed) / total if total else np.nan for missed, total in pairs])
