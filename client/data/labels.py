"""Reading each task's labels: which task the settings mean, and what its labels must be."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from covey.client.data.cells import as_number
from covey.client.data.examples import DataError
from covey.client.data.names import column_key, listed, spellings
from covey.prover.limits import MAX_LABELS
from covey.prover.tallies.task import TaskKind

Label = str | Sequence[str] | None

_MANY_VALUES, _MANY_FRACTIONS = 20, 5
_SAY_TASK = 'task = "{0}" under [data], or --task {0}'


@dataclass(frozen=True)
class Labelling:
    """What a user says of the labels. With no `kind` they are classes, unless that is in doubt."""

    kind: TaskKind | None = None
    label: tuple[str, ...] = ()
    time: str | None = None

    @classmethod
    def of(cls, task: str | None, label: Label, time: str | None) -> Self:
        """Check the settings. A time implies survival, and several labels the task of that name."""
        names = (label,) if isinstance(label, str) else tuple(label or ())
        if task is not None and task not in tuple(TaskKind):
            raise DataError(f"there is no task {task!r}; the tasks are {', '.join(TaskKind)}")
        implied = TaskKind.SURVIVAL if time else TaskKind.LABELS if len(names) > 1 else None
        kind = TaskKind(task) if task else implied
        if time and kind is not TaskKind.SURVIVAL:
            raise DataError(f"`time` belongs to the task survival, but the task is {kind}")
        if len(names) > 1 and kind is not TaskKind.LABELS:
            raise DataError(f"the task {kind} takes one label, not {listed(names)}")
        labelling = cls(kind, names, time or None)
        if len(set(map(column_key, labelling.columns))) < len(labelling.columns):
            raise DataError(f"`label` and `time` name a column twice: {listed(labelling.columns)}")
        return labelling

    @property
    def columns(self) -> tuple[str, ...]:
        """The named columns, in the order of the labels."""
        return (self.time, *self.label) if self.time else self.label


def numeric_labels(
    kind: TaskKind, labels: NDArray[Any], origin: object, where: Callable[[int, int], str]
) -> NDArray[np.float64]:
    """The labels of a task that has no classes. `where` names a row and column for a message."""
    if labels.dtype.kind not in "biuf":
        raise DataError(f"{origin}: the task {kind} needs labels that are numbers, not text")
    table = labels.astype(np.float64)
    table = table[:, None] if table.ndim == 1 else table
    most = {TaskKind.LABELS: MAX_LABELS, TaskKind.NUMBER: 1, TaskKind.SURVIVAL: 2}[kind]
    least = 1 if kind is TaskKind.LABELS else most
    if table.ndim != 2 or not least <= table.shape[1] <= most:
        needs = {1: "one number", 2: "a time and an event"}.get(most, f"1 to {most} labels")
        raise DataError(
            f"{origin}: the labels have shape {labels.shape}, "
            f"but the task {kind} needs {needs} for each example"
        )

    def require(holds: NDArray[np.bool_], rule: str) -> None:
        if not holds.all():
            row, column = np.argwhere(~holds)[0]
            raise DataError(f"{where(row, column)} is {table[row, column]:g}: {rule}")

    require(np.abs(table) <= np.finfo(np.float32).max, "fill it in or remove the example")
    is_answer, is_time = np.isin(table, (0, 1)), np.arange(table.shape[1]) == 0
    if kind is TaskKind.LABELS:
        require(is_answer, "each of several labels must be yes or no (1 or 0)")
    elif kind is TaskKind.SURVIVAL:
        require((table >= 0) | ~is_time, "a time cannot be negative")
        require(is_answer | is_time, "an event must be yes (1), or no (0) where it is censored")
    return table[:, 0] if kind is TaskKind.NUMBER else table


def common_spellings(
    labels: NDArray[np.str_], firsts: NDArray[Any], counts: NDArray[Any], kept: Collection[str]
) -> NDArray[np.str_]:
    """For each different label, the most common spelling of its class, or else the first."""
    name_of = spellings(labels[np.lexsort([firsts, -counts])].tolist())
    return np.array([one if one in kept else name_of[one] for one in labels.tolist()], np.str_)


def refuse_many_numbers(labels: NDArray[np.str_], what: str) -> None:
    """Ask for the task where labels that nobody called classes look like a quantity."""
    numbers = [as_number(name) for name in np.unique(labels).tolist()]
    values = {number for number in numbers if number is not None}
    most = _MANY_FRACTIONS if any(value % 1 for value in values) else _MANY_VALUES
    if len(values) > max(most, numbers.count(None)):
        raise DataError(
            f"{what} holds {len(values):,} different numbers. To predict a number, set "
            f"{_SAY_TASK.format('number')}. If they are classes, set {_SAY_TASK.format('class')}. "
            "For the time to an event, name this column as `time`, and the event as `label`"
        )


def text_labels(labels: NDArray[Any], origin: object) -> NDArray[np.str_]:
    """Class names from numbers, text, a single column of either, or one-hot rows."""
    if labels.dtype.kind not in "biufSUO":
        raise DataError(f"{origin}: the labels are {labels.dtype}, not numbers or text")
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    elif labels.ndim == 2 and np.isin(labels, (0, 1)).all() and (labels.sum(axis=1) == 1).all():
        labels = labels.argmax(axis=1)
    if labels.ndim != 1:
        raise DataError(
            f"{origin}: the labels have shape {labels.shape}; give one per example. For several "
            f'labels set {_SAY_TASK.format("labels")}, and for times and events "survival"'
        )
    if labels.dtype.kind == "f":
        broken = np.flatnonzero(
            ~(np.abs(labels) < np.float64(2**63)) | (labels != np.round(labels))
        )
        if broken.size:
            raise DataError(
                f"{origin}: the label of row {broken[0] + 1} is {labels[broken[0]]}, not a class. "
                f"To predict a number, set {_SAY_TASK.format('number')}"
            )
        labels = labels.astype(np.int64)
    names, places = np.unique(labels, return_inverse=True)
    try:
        text = np.char.decode(names, "utf-8") if names.dtype.kind == "S" else names.astype(np.str_)
        return np.array(text.tolist(), dtype=np.str_)[places]
    except (ValueError, SystemError) as error:  # NumPy's answer to a code past Unicode's last
        raise DataError(f"{origin}: the labels are not UTF-8 text") from error
