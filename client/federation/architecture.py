"""A federation's architecture as its chain has it, which shows no statistic of the data."""

import json
from dataclasses import replace

from pydantic import field_serializer, field_validator

from covey.client.base.settings import StrictModel
from covey.client.data.schema import Schema
from covey.prover.layers.base import InvalidNetwork
from covey.prover.layers.input import Input
from covey.prover.layers.rescale import coarse
from covey.prover.network.architecture import Architecture
from covey.prover.network.encoding import weighs_each_feature, with_shared_range
from covey.prover.network.model import IntegerModel


def without_scales(architecture: Architecture) -> Architecture:
    """The architecture as the chain has it: its input's scales are statistics of the pool."""
    return replace(architecture, input=replace(architecture.input, scales=(1.0,), offsets=(0.0,)))


def _shows_input_scale(architecture: Architecture) -> bool:
    """Whether a layer without weights sums the input, so that its multiplier shows the scale."""
    unscaled = {0}
    for node, layer in architecture.nodes.items():
        if unscaled.isdisjoint(layer.sources) or node in architecture.weight_shapes:
            continue
        if not layer.selects:
            return True
        unscaled.add(node)
    return False


class StoredArchitecture(StrictModel):
    architecture: Architecture

    @field_validator("architecture", mode="before")
    @classmethod
    def _parse(cls, value: object) -> Architecture:
        """Parse up to the first fault: a list of them all could exhaust memory."""
        if isinstance(value, Architecture):
            return value
        try:
            architecture = Architecture.from_json(json.dumps(value, allow_nan=False))
        except InvalidNetwork as error:
            raise ValueError(f"it is damaged: {str(error)[:300]!r}") from None
        if json.loads(architecture.to_json()) != value:
            raise ValueError("it has other keys or types than Covey writes")
        return architecture

    @field_serializer("architecture")
    def _write(self, architecture: Architecture) -> object:
        return json.loads(architecture.to_json())


def as_committed(model: IntegerModel) -> IntegerModel:
    """The same integers without the input's scale, which a layer that pools the input has too."""
    scales = tuple(1.0 if scale == model.scales[0] else scale for scale in model.scales[:-1])
    return replace(
        model, architecture=without_scales(model.architecture), scales=(*scales, model.scales[-1])
    )


def input_encoding(architecture: Architecture, schema: Schema) -> Input:
    """How the inputs become bytes, which only those who have the schema know."""
    encoding = schema.centred_encoding()
    if not weighs_each_feature(architecture.layers):
        encoding = with_shared_range(encoding)
    if _shows_input_scale(architecture):
        encoding = replace(encoding, scales=tuple(map(coarse, encoding.scales)))
    return replace(encoding, shape=architecture.input.shape)
