"""Reading labelled data for a seal: choosing its form once, and finding the same records again."""

import hashlib
import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from math import ceil, log2
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from covey.client.data.arrays import from_arrays
from covey.client.data.examples import DataError, RawData
from covey.client.data.labels import Label, Labelling
from covey.client.data.layout import in_shape
from covey.client.data.names import class_key, in_natural_order, listed
from covey.client.data.schema import Schema
from covey.client.data.sources import announced, is_table, read_data
from covey.client.data.target import Target, fit_target
from covey.client.standalone.framing import join
from covey.client.standalone.model import Model
from covey.client.standalone.sealed.form import FEWEST_UNITS, SealedForm, grid_of
from covey.prover.circuit.compile import check_batch_size
from covey.prover.constraints.builder import Bytes
from covey.prover.tallies.task import TARGET_OFFSET, TARGET_UNIT, TaskKind

Labelled: TypeAlias = "str | PathLike[str] | tuple[ArrayLike, ArrayLike]"

_LARGEST_TARGET = TARGET_OFFSET * TARGET_UNIT

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class SealOptions:
    """What an owner says of its data. docs/sealed.md describes each."""

    task: str | None = None
    label: Label = None
    time: str | None = None
    classes: Sequence[str] | None = None
    ignore: Collection[str] = ()
    scaled: bool | None = None
    largest: float | None = None


class Digests(NamedTuple):
    inputs: bytes
    labels: bytes
    in_any_order: bytes


@dataclass(frozen=True, eq=False, repr=False)
class Records:
    """Values as their file holds them, the bytes that they become, and the task's labels."""

    form: SealedForm
    values: NDArray[Any]
    cells: Bytes
    labels: NDArray[Any]
    origin: str
    schema: Schema | None = None  # that made the values, where the file does not hold them

    @classmethod
    def of(cls, raw: RawData, form: SealedForm) -> "Records":
        """To an auditor the form is only the owner's word, so all that it assumes is checked."""
        values = in_shape(raw.values, form.shape, raw.origin)
        target, labels = form.target, raw.required_labels()
        if target.kind is TaskKind.CLASS:
            known = set(map(class_key, target.classes))
            if other := [
                name for name in np.unique(labels).tolist() if class_key(name) not in known
            ]:
                raise DataError(
                    f"{raw.origin} has the label {listed(other)}, "
                    f"but the seal's classes are {listed(target.classes)}"
                )
        elif target.kind is TaskKind.NUMBER:
            _require_fine_labels(labels, target.target_scale, raw.origin)
        return cls(form, values, form.cells(values, raw.origin), target.labels_of(raw), raw.origin)

    def digests(self) -> Digests:
        exact = (row.astype("<f8") + 0 for row in self.values)  # adding makes -0 into 0
        inputs = [hashlib.sha256(row.tobytes()).digest() for row in exact]
        labels = [row.tobytes() for row in self.labels.astype("<f8").reshape(len(inputs), -1) + 0]
        pairs = sorted(map(bytes.__add__, inputs, labels))
        return Digests(*(hashlib.sha256(join(rows)).digest() for rows in (inputs, labels, pairs)))


def first_reading(model: Model, data: Labelled, options: SealOptions, column_power: int) -> Records:
    """The records in a form that the model's inputs and the options give."""
    shape, schema = model.input_format.shape, model.input_format.schema
    said = options.task, options.label, options.time
    labelling = schema.labelling(*said) if schema else Labelling.of(*said)
    classes = options.classes or (schema.classes if schema else ())
    features = schema.features if schema else None
    raw = _read(data, labelling, features, shape, classes, options.ignore, schema)
    check_batch_size(len(raw))
    scaled = False if options.scaled is None and not _is_array(data) else options.scaled
    if schema and scaled is None and not schema.only_scales():
        scaled = not model.input_format.take(raw.values).gets_scaling
    # A proof can scale and clip sealed values. Whatever else the schema does is done beforehand.
    applied = schema if schema and not scaled and not schema.only_scales(raw) else None
    if applied:
        applied.check(raw, applied.features or ())
        raw, scaled = _as_inputs(raw, applied), True
    values = in_shape(raw.values, shape, raw.origin)
    pixels = scaled is False and values.dtype == np.uint8
    if schema:
        batch = replace(model.input_format.take(values, scaled), origin=raw.origin)
        if scaled is None and batch.scaled is None:
            logger.info("Taking %s.", batch.describe_scaling())
        scaled = not batch.gets_scaling
    form = SealedForm(
        examples=len(raw),
        shape=shape,
        features=raw.features,
        grid=grid_of(values),
        planes=model.floats.architecture.input.real_shape,
        pixels=pixels,
        scaled_by=scaling_digest(schema) if scaled else None,
        target=_target(raw, model, classes, options.largest),
        column_power=column_power,
    )
    return replace(Records.of(raw, form), schema=applied)


def later_reading(
    form: SealedForm, data: Labelled, label: Label, time: str | None, schema: Schema | None = None
) -> Records:
    """The records in the form that they were sealed in. `label` and `time` name renamed columns."""
    labelling = form.target.labelling(None, label, time)
    if schema and scaling_digest(schema) != form.scaled_by:
        raise DataError("the seal's schema is not the one that its commitment names")
    features = schema.features if schema else form.features
    raw = _read(data, labelling, features, form.shape, form.target.classes, (), schema)
    raw = _as_inputs(raw, schema) if schema else raw.as_numbers()
    if len(raw) != form.examples:
        raise DataError(
            f"{raw.origin} is not the sealed data: it has {len(raw):,} examples, "
            f"and the seal {form.examples:,}"
        )
    return Records.of(raw, form)


def scaling_digest(schema: Schema | None) -> str:
    if schema is None:
        return ""
    digest = hashlib.sha256(np.array([schema.offset, schema.scale], "<f8").tobytes())
    digest.update(schema.model_dump_json(include={"features", "columns", "low", "high"}).encode())
    return digest.hexdigest()


def _as_inputs(raw: RawData, schema: Schema) -> RawData:
    return replace(raw, values=schema.inputs(raw), features=None)


def _is_array(data: Labelled) -> bool:
    return isinstance(data, tuple) or Path(data).suffix.lower() == ".npz"


def _read(
    data: Labelled,
    labelling: Labelling,
    features: Sequence[str] | None,
    shape: tuple[int, ...],
    classes: Collection[str],
    ignore: Collection[str],
    schema: Schema | None,
) -> RawData:
    kind = labelling.kind or (TaskKind.CLASS if classes else None)
    if isinstance(data, tuple):
        x, y = map(np.asarray, data)
        return announced(from_arrays(x, y, kind, "the data"))
    path = Path(data)
    if is_table(path) and not labelling.label:
        raise DataError(f"{path} is a table: name its column of labels with --label")
    raw = read_data(
        path,
        label=labelling.label,
        time=labelling.time,
        task=kind,
        features=features,
        ignore=ignore,
        not_identifiers=None,  # no value leaves its owner
        shape=shape,
        classes=classes,
        kinds=schema.kinds if schema else None,
    )
    return raw if features else raw.as_numbers()


def _target(raw: RawData, model: Model, classes: Sequence[str], largest: float | None) -> Target:
    schema = model.input_format.schema
    if largest is not None and raw.kind is not TaskKind.NUMBER:
        raise DataError(f"--largest bounds a number, but the task is {raw.kind}")
    if raw.kind is TaskKind.CLASS:
        return fit_target(raw, classes or _classes(raw, model.floats.architecture.classes))
    target = fit_target(raw, classes)
    if raw.kind is TaskKind.LABELS and schema:
        return Target(kind=raw.kind, label_columns=schema.label_columns)
    if raw.kind is TaskKind.NUMBER:
        return target.model_copy(update={"target_scale": _divisor(largest)})
    return target


def _classes(raw: RawData, outputs: int) -> Sequence[str]:
    """The names of the outputs of a model that carries none."""
    found = in_natural_order(np.unique(raw.required_labels()).tolist())
    numbers = [str(number) for number in range(outputs)]
    if set(map(class_key, found)) <= set(numbers):
        return numbers
    if len(found) < outputs:
        raise DataError(
            f"{raw.origin} has the classes {listed(found)}, but the model has {outputs}: "
            "name all of them with --classes, in the order of the model's outputs"
        )
    logger.warning(
        "Taking the model's outputs for the classes %s, in that order; --classes overrides.",
        listed(found, len(found)),
    )
    return found


def _divisor(largest: float | None) -> float:
    """What a number's labels are divided by. It is public, so it never follows from them."""
    if largest is not None and not 1e-30 < largest < 1e30:
        raise DataError(f"--largest must be a positive number below 1e30, not {largest:g}")
    return 2.0 ** ceil(log2(16 * largest / _LARGEST_TARGET)) if largest else 1.0


def _require_fine_labels(labels: NDArray[Any], divisor: float, origin: str) -> None:
    unit, bound = divisor * TARGET_UNIT, divisor * _LARGEST_TARGET
    if np.abs(labels).max() > bound - unit or (
        np.ptp(labels) and labels.std() < FEWEST_UNITS * unit
    ):
        raise DataError(
            f"{origin}: labels are sealed to the nearest {unit:.1g} and up to {bound:.1g}, which "
            "does not suit these. Seal them with a round bound on their size as --largest"
        )
