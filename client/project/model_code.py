"""The project's own Python file. It is read from this machine's disk, never from a peer."""

import importlib.util
import sys
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from covey.client.base.settings import InvalidConfig
from covey.client.data.schema import Schema
from covey.client.project.folder import Project
from covey.client.project.manifest import Manifest

if TYPE_CHECKING:
    from torch import nn

    from covey.client.training.train import TrainingStep


def build_model(project: Project, schema: Schema) -> "nn.Module":
    from torch import nn

    path = project.path(project.config.model.code)
    build = getattr(import_file(path), "build_model", None)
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
    return getattr(import_file(project.path(project.config.model.code)), "training_step", None)


@cache
def import_file(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"covey_project_{path.stem}", path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise InvalidConfig(f"there is no Python file at {path}")
    # Last on the path, so that the file finds its neighbours and they shadow nothing.
    sys.path.append(str(path.parent.absolute()))
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
