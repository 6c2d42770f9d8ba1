"""The model and the examples on which a round is tried, from a project and the command line."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from torch import nn

from covey.client.base.settings import InvalidConfig
from covey.client.data.examples import Examples, RawData, check_size
from covey.client.data.schema import Schema, fit_schema
from covey.client.project.data import read_source
from covey.client.project.encoder_choice import EncoderChoice
from covey.client.project.folder import Project
from covey.client.project.model_code import build_model
from covey.client.training.weights import load_weights

if TYPE_CHECKING:
    from covey.client.training.privacy import PrivateTraining

_USUAL_EXAMPLES, _MOST_TIMED = 1000, 2048

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trial:
    """What a round is tried on. A party has `examples` examples, and is timed on `sample`."""

    project: Project
    schema: Schema
    module: nn.Module
    examples: int
    sample: Examples
    pool: Examples | None

    @classmethod
    def of(
        cls,
        project: Project,
        shape: tuple[int, ...] | None = None,
        classes: int | None = None,
        examples: int | None = None,
    ) -> Self:
        """Take the project's data or, given `shape` and `classes`, random inputs."""
        config, pool, own = project.config, None, None
        if shape is None and classes is None:
            pool = _read(project, config.organizer.pool, config.organizer.labels, None)
            schema = fit_schema(pool, config.data.classes, config.data.columns) if pool else None
            own = _read(project, config.party.data, config.party.labels, schema) or pool
        elif shape and classes:
            own = _random(shape, classes, min(examples or _USUAL_EXAMPLES, _MOST_TIMED))
            schema = fit_schema(own, [*map(str, range(classes))])
        if own is None:
            raise InvalidConfig(
                f"{project.path(config.model.code)} needs the shape of an input and the number of "
                "classes: give labelled data with --data, or both --shape and --classes"
            )
        schema = schema or fit_schema(own, config.data.classes, config.data.columns)
        module = build_model(project, schema)
        if (weights := project.path(config.model.initial_weights)).is_file():
            load_weights(module, weights.read_bytes())
        examples = examples or len(own)
        rows = np.resize(np.random.default_rng(0).permutation(len(own)), min(examples, _MOST_TIMED))
        scaled_pool = schema.apply(pool) if pool else None
        return cls(project, schema, module, examples, schema.apply(own.take(rows)), scaled_pool)

    def privacy(self) -> "PrivateTraining | None":
        """The project's DP-SGD, with a budget for a few epochs that no party's account pays."""
        if self.project.config.privacy is None:
            return None
        from covey.client.training.privacy import PrivateTraining

        return PrivateTraining(self.project.config.privacy.model_copy(update={"epochs": None}), 4)


def _read(
    project: Project, source: Path | None, labels: Path | None, schema: Schema | None
) -> RawData | None:
    """Read a file if it exists: a member's machine holds only some that a project names."""
    if source is None or not project.path(source).exists():
        return None
    labels = project.path(labels) if labels else None
    encoder = EncoderChoice.of(project)
    return read_source(project.config.data, project.path(source), labels, schema, encoder)


def _random(shape: tuple[int, ...], classes: int, count: int) -> RawData:
    check_size(count * int(np.prod(shape, dtype=object)), f"a sample of shape {shape}")
    logger.info("Without data, the round is tried on %s random inputs.", f"{count:,}")
    rng = np.random.default_rng(0)
    values, labels = rng.integers(256, size=(count, *shape), dtype=np.uint8), np.arange(count)
    return RawData(values, (labels % classes).astype(str), None, "the random inputs")
