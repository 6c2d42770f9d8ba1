"""The numbers of a model with hidden scales, which are committed among its weights.

A scale is the rounded size of a layer's outputs on the calibration inputs. Where those inputs are
sealed, it must not be public.
"""

import numpy as np

from covey.prover.constraints.builder import Bytes
from covey.prover.constraints.relations import MULTIPLIER_LIMIT, Section, Tensor, byte_count
from covey.prover.network.architecture import Architecture
from covey.prover.network.model import IntegerModel

# The first two hidden multipliers are the output's scale in these units, as digits.
OUTPUT_SCALE_UNIT, OUTPUT_SCALE_DIGITS = 2.0**-40, 2


def multiplier_limbs(architecture: Architecture) -> list[list[Tensor]]:
    """The bytes of each hidden multiplier: the output's, then the layers'."""
    if not architecture.input.hides_scales:
        return []
    count = OUTPUT_SCALE_DIGITS + sum(architecture.multiplier_counts.values())
    places = range(byte_count(MULTIPLIER_LIMIT - 1))
    return [
        [Tensor(f"multiplier.{number}.{at}", Section.WEIGHTS, (1,)) for at in places]
        for number in range(count)
    ]


def hidden_tensors(architecture: Architecture) -> list[Tensor]:
    multipliers = [limb for limbs in multiplier_limbs(architecture) for limb in limbs]
    return [*multipliers, *_of_layers(architecture)]


def hidden_cells(model: IntegerModel) -> dict[Tensor, Bytes]:
    """What each of `hidden_tensors` holds."""
    cells = _of_layers(model.architecture)
    if tensors := multiplier_limbs(model.architecture):
        largest = MULTIPLIER_LIMIT**OUTPUT_SCALE_DIGITS - 1
        scale = round(min(model.scales[-1] / OUTPUT_SCALE_UNIT, largest))
        numbers = [*reversed(divmod(scale, MULTIPLIER_LIMIT))]
        numbers += [found for _, layer in sorted(model.multipliers.items()) for found in layer]
        for limbs, number in zip(tensors, numbers, strict=True):
            digits = np.frombuffer(number.to_bytes(len(limbs), "little"), np.uint8)
            cells.update(zip(limbs, digits[:, None], strict=True))
    return cells


def _of_layers(architecture: Architecture) -> dict[Tensor, Bytes]:
    nodes = architecture.nodes.items()
    return {at: cells for node, layer in nodes for at, cells in layer.secret_cells(node).items()}
