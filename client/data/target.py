"""What a model predicts, and how a file's labels become those that it is trained and scored on."""

from collections.abc import Sequence
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, FailFast, PositiveFloat, model_validator

from covey.client.data.examples import DataError, RawData
from covey.client.data.labels import Label, Labelling
from covey.client.data.names import (
    class_key,
    column_key,
    in_natural_order,
    listed,
    nearest,
    spellings,
)
from covey.prover.limits import MAX_CLASSES, MAX_LABELS
from covey.prover.network.outliers import without_wild_values
from covey.prover.tallies.task import Task, TaskKind

# Others write these, and a report of a million faults would take gigabytes.
Names = Annotated[tuple[str, ...], FailFast()]

# More values than this are taken for classes only if they have so many examples on average.
_ALWAYS_CLASSES, _USUAL_CLASS_SIZE = 256, 10


class Target(BaseModel):
    """A task with its names. A number or a time is taken as (value - offset) / scale.

    `label_columns` are a table's, with a time before its event. An array's several labels are
    named by their places.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    kind: TaskKind = TaskKind.CLASS
    classes: Names = ()
    label_columns: Names = ()
    target_offset: float = 0
    target_scale: PositiveFloat = 1

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if self.kind is not TaskKind.CLASS and self.classes:
            raise ValueError(f"the task {self.kind} has no classes")
        for kind, field in (TaskKind.CLASS, "classes"), (TaskKind.LABELS, "label_columns"):
            names, least = getattr(self, field), 2 if kind is TaskKind.CLASS else 1
            most = MAX_CLASSES if kind is TaskKind.CLASS else MAX_LABELS
            if self.kind is kind and not least <= len(set(names)) == len(names) <= most:
                raise ValueError(f"{field} must be {least} to {most} different names")
        count = 2 if self.kind is TaskKind.SURVIVAL else 1
        if self.kind is not TaskKind.LABELS and len(self.label_columns) not in (0, count):
            raise ValueError(f"the task {self.kind} has {count} label_columns, or none")
        return self

    @property
    def task(self) -> Task:
        return Task(self.kind, len(self.output_names))

    @property
    def output_names(self) -> tuple[str, ...]:
        if self.kind is TaskKind.SURVIVAL:
            return ("risk",)
        return self.classes or self.label_columns or ("number",)

    def labelling(self, task: str | None, label: Label, time: str | None) -> Labelling:
        """How to read a site's labels. Columns that it does not name are named as the target's."""
        own = Labelling.of(task, label, time)
        if own.kind not in (None, self.kind):
            raise DataError(f"the federation's task is {self.kind}, not {own.kind}")
        if self.kind is TaskKind.SURVIVAL and self.label_columns:
            return Labelling.of(
                None, own.label or self.label_columns[1], time or self.label_columns[0]
            )
        return Labelling(self.kind, own.label or self.label_columns, own.time)

    def labels_of(self, raw: RawData) -> NDArray[Any]:
        """The labels in the form that `Task.checked` gives."""
        labels = raw.required_labels()
        if raw.kind is not self.kind:
            raise DataError(f"{raw.origin} was read for the task {raw.kind}, not {self.kind}")
        if self.kind is TaskKind.CLASS:
            return self._class_numbers(labels, raw.origin)
        if self.kind is TaskKind.LABELS:
            return labels[:, self._label_places(raw)].astype(np.int64)
        if self.kind is TaskKind.SURVIVAL:
            return labels / [self.target_scale, 1]
        return (labels - self.target_offset) / self.target_scale

    def _class_numbers(self, labels: NDArray[np.str_], origin: str) -> NDArray[np.int64]:
        names, places = np.unique(labels, return_inverse=True)
        loosely = {class_key(name): number for number, name in enumerate(self.classes)}
        exactly = {name: number for number, name in enumerate(self.classes)}
        if unknown := [name for name in names.tolist() if class_key(name) not in loosely]:
            raise DataError(
                f"{origin} has the label {listed(unknown)}{nearest(unknown[0], self.classes)}, "
                f"but the federation's classes are {listed(self.classes)}"
            )
        numbers = [exactly.get(name, loosely[class_key(name)]) for name in names.tolist()]
        return np.array(numbers, np.int64)[places]

    def _label_places(self, raw: RawData) -> list[int]:
        """Where each of several labels lies: by name, or by place if one side is an array."""
        own, wanted = _label_names(raw), self.label_columns
        keys = list(map(column_key, own))
        if sorted(keys) == sorted(map(column_key, wanted)):
            return [keys.index(column_key(name)) for name in wanted]
        if len(own) == len(wanted) and _numbered_labels(len(own)) in (own, wanted):
            return list(range(len(own)))
        raise DataError(
            f"{raw.origin} has the labels {listed(own)}, but the federation's are {listed(wanted)}"
        )


def fit_target(raw: RawData, classes: Sequence[str] | None = None) -> Target:
    """The target of this data, in its own units. Names that differ in spelling are one class."""
    labels = raw.required_labels()
    if raw.kind is not TaskKind.CLASS:
        if classes:
            raise DataError(f"`classes` is set, but the task {raw.kind} has none")
        names = _label_names(raw) if raw.kind is TaskKind.LABELS else raw.label_columns
        return Target(kind=raw.kind, label_columns=names)
    if classes is None:
        classes = in_natural_order(set(spellings(np.unique(labels)).values()))
        if len(classes) > max(_ALWAYS_CLASSES, len(labels) // _USUAL_CLASS_SIZE):
            raise DataError(
                f"{raw.origin} has {len(classes)} classes ({listed(classes)}) in {len(labels)} "
                "examples: if the label is a number, set the task, or else list the `classes`"
            )
    classes = list(dict.fromkeys(spellings(classes).values()))
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise DataError(
            f"{raw.origin} has {len(classes)} classes ({listed(classes)}); "
            f"a federation needs 2 to {MAX_CLASSES} different ones"
        )
    return Target(classes=tuple(classes), label_columns=raw.label_columns)


def target_scaling(raw: RawData) -> dict[str, float]:
    """What standardises a number, or brings the rate of events to one in a unit of time."""
    labels = raw.required_labels()
    if raw.kind is TaskKind.NUMBER:
        if labels.min() == labels.max():
            raise DataError(
                f"{raw.origin}: every label is {labels[0]:g}, which leaves nothing to learn"
            )
        usual = without_wild_values(labels[:, None])
        usual = usual if np.ptp(usual) else labels
        return {"target_offset": float(usual.mean()), "target_scale": float(usual.std())}
    if raw.kind is TaskKind.SURVIVAL:
        time, events = labels.sum(axis=0)
        if not (time and events):
            raise DataError(f"{raw.origin} needs an event, and a time above zero, to learn from")
        return {"target_scale": float(time / events)}
    return {}


def _label_names(raw: RawData) -> tuple[str, ...]:
    return raw.label_columns or _numbered_labels(raw.required_labels().shape[1])


def _numbered_labels(count: int) -> tuple[str, ...]:
    return tuple(f"label {place + 1}" for place in range(count))
