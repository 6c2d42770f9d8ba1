"""Comparing covey.toml with what its federation fixed at deployment."""

import logging
import math
import operator
from collections.abc import Callable, Mapping
from typing import Any

from covey.client.base.settings import InvalidConfig
from covey.client.data.names import column_key, listed
from covey.client.data.schema import Schema
from covey.client.project.config import Config
from covey.client.project.folder import CONFIG_NAME, Project

# Given the file's value and the fixed one: would going on give away or accept more than the file?
_FORBIDS: dict[str, Callable[[Any, Any], bool]] = {
    "data.classes": lambda own, fixed: not set(fixed) <= set(own),
    "exchange.rounds": operator.lt,
    "exchange.test_inputs": operator.lt,
    "exchange.share": operator.lt,
    "exchange.minimum_score": operator.gt,
    "exchange.probes": operator.lt,
    "exchange.mismatch_bits": operator.gt,
    "exchange.signature_min_inputs": operator.gt,
    "relay.rounds": operator.lt,
    "relay.partners": lambda own, _: own == "all",
    "relay.tries": operator.lt,
    "relay.threshold": operator.lt,
    "relay.calibrated": operator.gt,
    "relay.liars": operator.gt,
}
_REMEDY = f"put {CONFIG_NAME} back as it was, or deploy a new federation"

logger = logging.getLogger(__name__)


def compare_settings(project: Project, schema: Schema, terms: Mapping[str, Any]) -> None:
    """Warn of each key that differs, and refuse if going on would do what the file forbids.

    `terms` are the protocol's fixed values, by key. A key that the file leaves out forbids nothing.
    """
    require_ignored_unused(project.config, schema)
    fixed = {"data.classes": schema.classes, "data.ignore": project.deployment().ignore, **terms}
    forbidden = []
    for key, value in fixed.items():
        own, is_set = _look_up(project.config, key)
        if own is None or _is_same(own, value) or (key, value) == ("data.ignore", None):
            continue
        difference = f"{key} is {_shown(own)} here, but the federation fixed {_shown(value)}"
        if is_set and value is not None and key in _FORBIDS and _FORBIDS[key](own, value):
            forbidden.append(difference)
        else:
            logger.warning("%s, which holds.", difference)
    if forbidden:
        raise InvalidConfig(f"{'; '.join(forbidden)}: {_REMEDY}")


def require_ignored_unused(config: Config, schema: Schema) -> None:
    ignored = set(map(column_key, config.data.ignore))
    if used := [name for name in schema.features or () if column_key(name) in ignored]:
        raise InvalidConfig(
            f"data.ignore names {listed(used)}, which the federation fixed as an input and would "
            f"go on using: {_REMEDY}"
        )


def _look_up(config: Config, key: str) -> tuple[Any, bool]:
    """A key's value, and whether the file sets it."""
    path, _, name = key.rpartition(".")
    table = operator.attrgetter(path)(config)
    return getattr(table, name), name in table.model_fields_set


def _is_same(own: Any, fixed: Any) -> bool:
    """Whether a setting is the fixed one. The chain keeps fractions only to a millionth."""
    if isinstance(fixed, float):
        return math.isclose(own, fixed, abs_tol=6e-7)
    return set(own) == set(fixed) if isinstance(fixed, tuple) else bool(own == fixed)


def _shown(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{listed(value)}]" if value else "[]"
    return "the default" if value is None else str(value)
