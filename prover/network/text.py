"""An architecture's JSON text. Commitments and circuits hash it, so it must never drift.

A field that version 1 lacks is written only where it differs from its default, and a text states
its version only if that is above 1. An architecture that uses nothing new thus keeps its text.
"""

import json
import pkgutil
from dataclasses import fields, is_dataclass, make_dataclass
from functools import cache, reduce
from importlib import import_module
from operator import or_
from typing import TYPE_CHECKING, Annotated, Any

from covey.prover import formats, layers
from covey.prover.layers.base import BaseLayer, InvalidNetwork
from covey.prover.layers.input import Input

if TYPE_CHECKING:
    from pydantic_core import SchemaValidator

_GADGET = ("kind", "sources", "bits", "relu")
_NEURONS = (*_GADGET, "weight_bits")
# The fields of each released version, by kind. A release adds its own, and changes no earlier one.
SCHEMAS = {
    1: {
        "input": ("kind", "shape", "zero_point", "scales", "offsets"),
        "window": ("size", "stride", "padding"),
        "linear": ("kind", "sources", "relu", "neurons", "window"),
        "add": ("kind", "sources", "relu"),
        "average_pool": ("kind", "sources", "relu", "window"),
        "max_pool": ("kind", "sources", "window"),
        "lookup": (
            *("kind", "sources", "function", "table"),
            *("input_scale", "output_scale", "zero_point"),
        ),
    },
    2: {
        "input": ("hides_scales", "width", "vocabulary"),
        "intake": ("kind", "sources", "features", "width", "zero_point", "lines", "bits"),
        "reshape": ("kind", "sources", "shape"),
        "slice": ("kind", "sources", "start", "shape", "stride"),
        "transpose": ("kind", "sources", "axes"),
        "scaled_linear": (*_NEURONS, "neurons", "window", "groups", "dilation"),
        "embedding": (*_NEURONS, "neurons", "vocabulary"),
        "learned": (*_NEURONS, "shape"),
        "prelu": _NEURONS,
        "sum": _GADGET,
        "multiply": _GADGET,
        "threshold": _GADGET,
        "mean": (*_GADGET, "window"),
        "concatenate": (*_GADGET, "axis"),
        "curve": (*_GADGET, "function", "width", "slopes", "intercepts"),
        "levels": ("table", "zero", "unit"),
        "norm": (*_GADGET, "epsilon", "centres", "groups", "spatial"),
        "attention": (*_GADGET, "heads", "causal", "gain"),
    },
}
_KEYS = {"scales": "steps", "input_scale": "input_step", "output_scale": "output_step"}


def write_text(encoding: Input, stack: tuple[BaseLayer, ...]) -> str:
    versions = {1}

    def plain(value: Any) -> Any:
        if not is_dataclass(value):
            return value.item()
        kind, written = getattr(value, "kind", type(value).__name__.lower()), {}
        for field in fields(value):
            name, found = field.name, getattr(value, field.name)
            if field.metadata.get("secret"):
                continue
            if name == "kind" or name in SCHEMAS[1].get(kind, ()) or found != field.default:
                written[_key(name)] = found
                holding = (at for at, schema in SCHEMAS.items() if name in schema.get(kind, ()))
                versions.add(min(holding, default=formats.ARCHITECTURE.version))
        return written

    text = json.dumps(
        {"input": encoding, "layers": stack}, sort_keys=True, separators=(",", ":"), default=plain
    )
    return text if versions == {1} else f'{text[:-1]},"version":{max(versions)}}}'


def read_text(text: str | bytes) -> tuple[Input, tuple[Any, ...]]:
    try:
        parts = _parser().validate_json(text)
    except ValueError as error:
        raise InvalidNetwork(f"not an architecture: {error}") from error
    return parts.input, parts.layers


def layer_kinds() -> dict[str, type[BaseLayer]]:
    """The class of each kind. Each file of `layers` is read, so a new kind is listed nowhere."""
    for module in pkgutil.iter_modules(layers.__path__, f"{layers.__name__}."):
        import_module(module.name)
    # Reversed, so that a class which only inherits its kind does not displace its parent.
    return {one.kind: one for one in reversed(_descendants(BaseLayer)) if hasattr(one, "kind")}


def _descendants(family: type) -> list[Any]:
    children: list[Any] = family.__subclasses__()
    return [found for child in children for found in (child, *_descendants(child))]


def _key(name: str) -> str:
    return _KEYS.get(name, name)


@cache
def _parser() -> "SchemaValidator":
    # Pydantic is slow to import, and proving never parses.
    from pydantic import BeforeValidator, ConfigDict, TypeAdapter
    from pydantic_core import SchemaValidator

    version = BeforeValidator(lambda found: formats.ARCHITECTURE.check(found, InvalidNetwork))
    layer: Any = reduce(or_, layer_kinds().values())
    parts = make_dataclass(
        "Parts",
        [("version", Annotated[int, version], 1), ("input", Input), ("layers", tuple[layer, ...])],
        namespace={"__pydantic_config__": ConfigDict(alias_generator=_key)},
        kw_only=True,
    )
    return SchemaValidator(_failing_fast(TypeAdapter(parts).core_schema))


def _failing_fast(schema: Any) -> Any:
    """Stop each tuple at its first fault. A report of them all takes kilobytes for each byte."""
    if isinstance(schema, list):
        return list(map(_failing_fast, schema))
    if not isinstance(schema, dict):
        return schema
    parts = {key: _failing_fast(part) for key, part in schema.items()}
    return parts | {"fail_fast": True} if schema.get("type") == "tuple" else parts
