"""The project's own Python file. It is read from this machine's disk, never from a peer."""

import importlib.util
import sys
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from covey.client.data.examples import Examples, RawData
from covey.client.data.schema import Schema
from covey.client.data.sources import read_data
from covey.client.manifest import Manifest
from covey.client.project import Project
from covey.client.settings import InvalidConfig

if TYPE_CHECKING:
    from torch import nn

    from covey.client.training.train import TrainingStep


def build_model(project: Project, schema: Schema) -> "nn.Module":
    from torch import nn

    path = project.path(project.config.model.code)
    build = getattr(_imported(path), "build_model", None)
    module = build(schema.shape, len(schema.classes)) if callable(build) else None
    if not isinstance(module, nn.Module):
        raise InvalidConfig(f"{path} needs build_model(shape, classes), giving a torch.nn.Module")
    return module.eval()


def initial_model(project: Project, manifest: Manifest) -> "nn.Module":
    """This machine's model with the weights whose hash is on chain."""
    from covey.client.training.weights import load_weights, weights_hash

    path = project.path(project.config.model.initial_weights)
    weights = path.read_bytes()
    if weights_hash(weights).hex() != manifest.initial_weights:
        raise InvalidConfig(f"{path} is not the initial model whose hash is on chain")
    module = build_model(project, manifest.data)
    load_weights(module, weights)
    return module


def training_step(project: Project) -> "TrainingStep | None":
    return getattr(_imported(project.path(project.config.model.code)), "training_step", None)


def party_examples(project: Project, schema: Schema) -> Examples:
    party = project.config.party
    if party.data is None:
        raise InvalidConfig("party.data is not set: name this party's training data")
    return schema.apply(_read(project, party.data, party.labels, schema))


def organizer_pool(project: Project, schema: Schema | None = None) -> RawData:
    """Given the federation's schema, no column is read but its features and the label."""
    organizer = project.config.organizer
    if organizer.pool is None:
        raise InvalidConfig("organizer.pool is not set: name the labelled test data")
    if organizer.publishable != organizer.pool:
        raise InvalidConfig(
            f"organizer.publishable does not name {organizer.pool}. What is drawn from the pool "
            "goes on chain, public for good; name it there only if it may be published"
        )
    return _read(project, organizer.pool, organizer.labels, schema)


def _read(project: Project, source: Path, labels: Path | None, schema: Schema | None) -> RawData:
    path, settings = project.path(source), project.config.data
    if path.suffix == ".py":
        dataset = getattr(_imported(path), "dataset", None)
        if not callable(dataset):
            raise InvalidConfig(f"{path} needs dataset(), giving a torch Dataset")
        return read_data(dataset())
    return read_data(
        path,
        label=settings.label,
        labels=project.path(labels) if labels else None,
        features=schema.features if schema else None,
        ignore=() if schema else settings.ignore,
        shape=schema.shape if schema else None,
    )


@cache
def _imported(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"covey_project_{path.stem}", path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise InvalidConfig(f"there is no Python file at {path}")
    # Last on the path, so that the file finds its neighbours and they shadow nothing.
    sys.path.append(str(path.parent.absolute()))
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
