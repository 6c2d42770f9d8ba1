"""Whether a quantised model is still the float model, judged by the classes that both give."""

import numpy as np

from covey.prover.constraints.builder import Bytes
from covey.prover.errors import CoveyError
from covey.prover.layers.functions import Floats

TOLERATED_SHARE = 0.05
_TIE_SHARE = 0.05  # of the usual distance between an input's largest and smallest logit
_TIE_LOGITS = 0.1  # in a batch so small that it shows no usual distance


class UnfaithfulModel(CoveyError):
    """Quantisation changes too many of a model's predictions."""


def clear_changes(logits: Floats, predictions: Bytes) -> int:
    """How many `predictions` differ from the float model's [batch, logits], near-ties aside.

    Near-ties excuse at most a quarter of any class's inputs: a model that has collapsed loses
    whole classes, however small its logits are.
    """
    if logits.shape[1] == 1:
        logits = np.column_stack([np.zeros(len(logits)), logits])
    tie = _TIE_SHARE * float(np.median(np.ptp(logits, axis=1)))
    if len(logits) * TOLERATED_SHARE < 1:
        tie = max(tie, _TIE_LOGITS)
    classes = logits.argmax(axis=1)
    changed = classes != predictions
    is_near = logits.max(axis=1) - logits[np.arange(len(logits)), predictions] <= tie
    sizes = np.bincount(classes)
    near_ties = np.bincount(classes[changed & is_near], minlength=len(sizes))
    return int(changed.sum() - np.minimum(near_ties, np.ceil(sizes / 4)).sum())


def require_agreement(logits: Floats, predictions: Bytes) -> None:
    if (changes := clear_changes(logits, predictions)) > TOLERATED_SHARE * len(logits):
        raise UnfaithfulModel(
            f"once quantised to 8 bits, the model would differ from the float model on {changes} "
            f"of {len(logits)} calibration inputs, near-ties aside, and the limit is "
            f"{TOLERATED_SHARE:.0%}; nothing was committed. The usual cause is features of very "
            "different sizes: standardise them and train again. Also check that the data is "
            "scaled as it was in training, and holds no extreme values"
        )
