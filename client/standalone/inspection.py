"""What proving a model takes, from its architecture alone."""

from bisect import bisect_left
from dataclasses import dataclass

from covey.client.standalone.description import LayerSummary, describe_layers
from covey.client.standalone.model import Model
from covey.prover.circuit.compile import MAX_BATCH_SIZE
from covey.prover.circuit.cost import choose_column_power
from covey.prover.circuit.fitting import USUAL_ROOM, load_of, prediction_circuits, predictions_cost
from covey.prover.constraints.relations import bits_for
from covey.prover.layers.base import InvalidNetwork
from covey.prover.network.architecture import Architecture
from covey.prover.network.outputs import NO_SIGNATURE

USUAL_BATCH_SIZE = 256


@dataclass(frozen=True)
class Inspection:
    """A model's layers and costs. `setup_power`, `gas` and `proofs` are for `batch_size` inputs.

    `largest_batch` is the most that one proof takes; a larger batch takes several.
    """

    input_shape: tuple[int, ...]
    layers: list[LayerSummary]
    parameters: int
    classes: int
    batch_size: int
    setup_power: int
    gas: int
    proofs: int
    largest_batch: int


def inspect(model: Model, batch_size: int | None = None) -> Inspection:
    architecture = model.floats.architecture
    sizes = range(1, MAX_BATCH_SIZE + 1)
    largest = max(bisect_left(sizes, True, key=lambda n: not _fits_one_proof(architecture, n)), 1)
    batch_size = batch_size or min(USUAL_BATCH_SIZE, largest)
    power = choose_column_power(architecture, batch_size, NO_SIGNATURE)
    cost = predictions_cost(architecture, batch_size, power)
    layers = describe_layers(architecture)
    return Inspection(
        input_shape=model.input_format.shape,
        layers=layers,
        parameters=sum(layer.parameters for layer in layers),
        classes=architecture.classes,
        batch_size=batch_size,
        setup_power=bits_for(cost.setup_size),
        gas=cost.gas,
        proofs=cost.proofs,
        largest_batch=largest,
    )


def _fits_one_proof(architecture: Architecture, batch_size: int) -> bool:
    power = choose_column_power(architecture, batch_size, NO_SIGNATURE)
    try:
        circuit = next(prediction_circuits(architecture, batch_size, power, 0))
    except InvalidNetwork:
        return False
    return load_of(circuit).is_within(USUAL_ROOM)
