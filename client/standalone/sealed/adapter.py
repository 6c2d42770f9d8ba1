"""The layers that lead from sealed cells to a model's input. Both sides derive them."""

from dataclasses import dataclass, replace
from math import prod

import numpy as np

from covey.client.data.examples import DataError
from covey.client.data.layout import in_shape
from covey.client.data.names import class_key, column_key, listed
from covey.client.data.schema import Schema
from covey.client.standalone.inputs import InputFormat
from covey.client.standalone.sealed.form import VALUE_UNIT, SealedForm
from covey.client.standalone.sealed.records import scaling_digest
from covey.prover.layers.functions import Floats
from covey.prover.layers.input import Input
from covey.prover.layers.intake import MAX_WIDTH, Intake
from covey.prover.layers.lookup import Lookup
from covey.prover.layers.reshape import Reshape
from covey.prover.network.architecture import Architecture, Layer
from covey.prover.network.model import Multipliers
from covey.prover.tallies.task import TaskKind

_STEEPEST = 0.99  # levels for one unit of a sealed number; an intake takes less than one


@dataclass(frozen=True, eq=False)
class ValueScaling:
    """A model takes `clip((value - offset) / scale, low, high)`: for all features, or for each."""

    offset: Floats
    scale: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, form: SealedForm, schema: Schema | None) -> "ValueScaling":
        if schema and form.scaled_by is None:
            return cls(*map(np.array, (schema.offset, schema.scale, schema.low, schema.high)))
        return cls(*np.array([[0], [255 if form.pixels else 1], [-np.inf], [np.inf]]))

    def __call__(self, values: Floats) -> Floats:
        return np.asarray(((values - self.offset) / self.scale).clip(self.low, self.high))


def require_fit(form: SealedForm, input_format: InputFormat) -> None:
    """Refuse a model that would take the sealed inputs or labels for something else."""
    nothing = np.empty((0, *form.shape))
    if input_format.shape != form.shape and _last_axis_moves(form.shape, input_format.shape):
        raise DataError(f"the seal holds inputs of shape {form.shape}, not {input_format.shape}")
    in_shape(nothing, input_format.shape, "the seal")
    if (schema := input_format.schema) is None:
        return
    target = form.target
    if schema.kind is not target.kind:
        raise DataError(f"the model's task is {schema.kind}, but the seal's is {target.kind}")
    names = [
        ("classes", class_key, schema.classes, target.classes),
        ("features", column_key, schema.features, form.features),
    ]
    if target.kind is TaskKind.LABELS and form.features and schema.features:
        names.append(("labels", column_key, schema.label_columns, target.label_columns))
    for what, key, own, sealed in names:
        if own and sealed and list(map(key, own)) != list(map(key, sealed)):
            raise DataError(
                f"the model's {what} are {listed(own, 6)}, but the seal's are {listed(sealed, 6)}, "
                "in that order; seal the data again with this model"
            )
    if target.kind is TaskKind.NUMBER and (schema.target_offset, schema.target_scale) != (0, 1):
        raise DataError("the model answers in standardised units, and not in its labels' own")
    if form.scaled_by is None and not schema.only_scales():
        raise DataError(
            "the model's schema encodes categories, gaps or skewed columns, which a seal of raw "
            "values cannot serve; seal the data again with this model"
        )
    if form.scaled_by and form.scaled_by != scaling_digest(schema):
        raise DataError(
            "the seal holds inputs that another model's schema has scaled; seal the raw values "
            "again, with this model"
        )


def _last_axis_moves(sealed: tuple[int, ...], wanted: tuple[int, ...]) -> bool:
    return len(sealed) == 3 and sealed[2] > 1 and (sealed[2], *sealed[:2]) == wanted


def adapted(
    architecture: Architecture, form: SealedForm, scaling: ValueScaling, hidden: bool = False
) -> Architecture:
    """The same network on the sealed cells. If `hidden`, it tells none of its ranges or scales."""
    encoding, shape, front = architecture.input, form.layout, list[Layer]()

    def reshape(target: tuple[int, int, int]) -> None:
        front.extend(Reshape(sources=(0,), shape=step) for step in Reshape.path(shape, target))

    is_shared = len(scaling.scale) == len(encoding.scales) == len(encoding.offsets) == 1
    if form.grid and is_shared and encoding.width == 1 and not encoding.vocabulary:
        levels = scaling(np.linspace(*form.grid, 256))
        table = replace(encoding, shape=(1, 1, 1)).encode(levels[:, None]).ravel().tolist()
        if table != list(range(256)):
            front.append(_lookup(table, encoding.zero_point))
    else:
        vector = prod(form.shape), 1, 1
        if form.grid:
            reshape(vector)
        intake = _intake(form, scaling, encoding, hidden)
        front.append(replace(intake, lines=(), secret_lines=intake.lines) if hidden else intake)
        shape = vector
    reshape(encoding.real_shape)

    layers = [replace(layer, sources=(at,)) for at, layer in enumerate(front)]
    for layer in architecture.layers:
        sources = tuple(source + len(front) for source in layer.sources)
        layers.append(replace(layer, sources=sources))  # type: ignore[arg-type]
    sealed = Input(shape=form.layout, zero_point=min(encoding.zero_point, 255), hides_scales=hidden)
    return Architecture(sealed, tuple(layers))


def adapted_numbers(
    added: int, form: SealedForm, multipliers: Multipliers, scales: tuple[float, ...]
) -> tuple[Multipliers, tuple[float, ...]]:
    """A model's numbers once `added` layers precede it, with its output in the labels' unit."""
    moved = {node + added: found for node, found in multipliers.items()}
    return moved, (*(1.0,) * added, *scales[:-1], scales[-1] / form.target.target_scale)


def _lookup(table: list[int], zero_point: int) -> Lookup:
    return Lookup(
        sources=(0,),
        function="scaling of the sealed values",
        table=tuple(table),
        input_scale=1.0,
        output_scale=1.0,
        zero_point=zero_point,
    )


def _intake(form: SealedForm, scaling: ValueScaling, encoding: Input, hidden: bool) -> Intake:
    first, last = form.grid or (0, 255 * VALUE_UNIT)
    scales, offsets = np.array(encoding.scales), np.array(encoding.offsets)

    def level(inputs: Floats) -> Floats:
        return np.broadcast_to((inputs - offsets) / scales + encoding.zero_point, prod(form.shape))

    with np.errstate(all="ignore"):
        slopes = np.broadcast_to((last - first) / 255 / scaling.scale / scales, prod(form.shape))
        starts = level((first - scaling.offset) / scaling.scale)
        limits = np.rint([level(scaling.low), level(scaling.high)]).clip(0, encoding.top)
    if hidden and not form.grid:
        # A feature that is only rounding noise must not stop a model. One that matters shows later.
        gentler = np.minimum(_STEEPEST / slopes, 1)
        slopes, starts = (
            slopes * gentler,
            (starts - encoding.zero_point) * gentler + encoding.zero_point,
        )
    width = 1 if form.grid else MAX_WIDTH
    return Intake.of(
        width, encoding.zero_point, slopes, starts, limits.astype(np.uint32), 8 * encoding.width
    )
