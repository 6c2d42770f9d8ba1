"""Making a project, and opening one."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from covey.client.base.settings import InvalidConfig
from covey.client.data.samples import SAMPLES
from covey.client.project.config import parse_config
from covey.client.project.encoder_example import ENCODER_EXAMPLE, write_encoder_example
from covey.client.project.folder import Project
from covey.client.project.scaffold import sample_data, template, write_project

EXAMPLES = (*SAMPLES, ENCODER_EXAMPLE)


def new_project(
    folder: Path | str, *, example: str | None = "digits", **settings: Mapping[str, Any] | str
) -> Project:
    """Write covey.toml, model.py and the `example` data. `settings` are the keys of covey.toml."""
    if example is not None and example not in EXAMPLES:
        raise InvalidConfig(f"there is no example {example!r}; use one of {', '.join(EXAMPLES)}")
    parse_config({"version": 1, **settings}, "the settings")  # before any file is written
    if example == ENCODER_EXAMPLE:
        return write_encoder_example(Path(folder).absolute(), settings)
    pool, shares = (None, []) if example is None else sample_data(example)
    return write_project(Path(folder).absolute(), settings, template("model.py"), pool, shares)


def open_project(folder: Path | str) -> Project:
    return Project.load(Path(folder).absolute())
