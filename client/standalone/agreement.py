"""Whether a quantised model is still the float model, judged in the way that suits its task."""

import numpy as np

from covey.prover.constraints.builder import Bytes
from covey.prover.errors import CoveyError
from covey.prover.layers.functions import Floats
from covey.prover.network.inference import predict
from covey.prover.tallies.counting import tally
from covey.prover.tallies.task import Metric, Task, TaskKind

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


def disagreement(
    kind: TaskKind, floats: Floats, outputs: Floats, is_ranked: bool = False, variance: float = 0
) -> str | None:
    """Says where quantised `outputs` differ too much from the float ones, if they do.

    Both are [examples, outputs]. `is_ranked` says that their order counts too, as for AUC, and
    `variance` is that of a number's labels.
    """
    if kind is TaskKind.NUMBER:
        error = float(np.square(outputs - floats).mean())
        variance = max(variance, float(floats.var())) or float(np.square(floats).mean())
        if error > TOLERATED_SHARE * variance:
            return f"by a mean square of {error:.3g}, beside a variance of {variance:.3g}"
        return None
    if kind is TaskKind.CLASS:
        parts = [(floats, outputs)]
    else:
        parts = list(zip(floats.T[..., None], outputs.T[..., None], strict=True))
    for real, rounded in parts:
        changes = 0 if kind is TaskKind.SURVIVAL else clear_changes(real, predict(rounded.T))
        if changes > TOLERATED_SHARE * len(real):
            return f"on {changes} of {len(real)} inputs, near-ties aside"
        share = _misordered(real, rounded) if is_ranked or kind is TaskKind.SURVIVAL else 0
        if share > TOLERATED_SHARE:
            return f"in the order of {share:.0%} of the pairs of inputs, near-ties aside"
    return None


def unfaithful(fault: str) -> UnfaithfulModel:
    return UnfaithfulModel(
        f"once quantised, the model would differ from the float model {fault}, and the "
        f"limit is {TOLERATED_SHARE:.0%}; nothing was committed. The usual cause is features of "
        "very different sizes: standardise them and train again. Also check that the data is "
        "scaled as it was in training, and holds no extreme values"
    )


def _misordered(floats: Floats, outputs: Floats) -> float:
    """The share of pairs that change places, a new tie counting half.

    Float scores in one band, a twentieth of their middle half wide, are near-ties.
    """
    real, rounded = (at if at.shape[1] == 1 else np.diff(at) for at in (floats, outputs))
    low, high = np.percentile(real, [25, 75])
    bands = np.floor(real / (_TIE_SHARE * (high - low))) if high > low else real
    as_events = np.column_stack([-bands, np.ones(len(real))])
    kept = tally(Task(TaskKind.SURVIVAL), Metric.C_INDEX, rounded, as_events).value
    return 0 if kept is None else 1 - kept
