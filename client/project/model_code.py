"""The project's own Python file. It is read from this machine's disk, never from a peer."""

import sys
from functools import cache, partial
from inspect import signature
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from covey.client.base.settings import InvalidConfig
from covey.client.data.schema import Schema
from covey.client.project.folder import Project

if TYPE_CHECKING:
    from torch import nn

    from covey.client.training.train import TrainingStep


def build_model(project: Project, schema: Schema) -> "nn.Module":
    return model_in(project.path(project.config.model.code), schema)


def model_in(code: Path, schema: Schema) -> "nn.Module":
    """A new model from this file's `build_model`, which may take `encoded` as well."""
    from torch import nn

    build = getattr(import_file(code), "build_model", None)
    if schema.encoder and callable(build) and "encoded" in signature(build).parameters:
        build = partial(build, encoded=True)
    module = build(schema.shape, schema.task.size) if callable(build) else None
    if not isinstance(module, nn.Module):
        raise InvalidConfig(f"{code} needs build_model(shape, outputs), giving a torch.nn.Module")
    return module.eval()


def training_step(project: Project) -> "TrainingStep | None":
    return training_step_in(project.path(project.config.model.code))


def training_step_in(code: Path) -> "TrainingStep | None":
    return getattr(import_file(code), "training_step", None)


def import_file(path: Path) -> ModuleType:
    """The file as a module. It is run again only after it has changed."""
    if not path.is_file() or path.suffix != ".py":
        raise InvalidConfig(f"there is no Python file at {path}")
    return _run(path.absolute(), path.read_bytes())


@cache
def _run(path: Path, source: bytes) -> ModuleType:
    # Last on the path, so that the file finds its neighbours and they shadow nothing.
    sys.path.append(str(path.parent))
    name = f"covey_project_{path.stem}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    exec(compile(source, path, "exec", dont_inherit=True), vars(module))  # noqa: S102
    return module
