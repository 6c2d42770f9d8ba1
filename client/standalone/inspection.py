"""What proving a model takes, from its architecture alone."""

from bisect import bisect_left
from dataclasses import dataclass

from covey.client.standalone.description import LayerSummary, describe_layers
from covey.client.standalone.model import Model
from covey.client.standalone.public_model import fitting_circuit
from covey.prover.circuit.circuit import Circuit
from covey.prover.circuit.compile import MAX_BATCH_SIZE
from covey.prover.circuit.cost import choose_column_power, estimate_gas
from covey.prover.constraints.relations import bits_for
from covey.prover.layers.base import InvalidNetwork
from covey.prover.network.architecture import Architecture
from covey.prover.network.outputs import NO_SIGNATURE

USUAL_BATCH_SIZE = 256


@dataclass(frozen=True)
class Inspection:
    """A model's layers and costs. `setup_power` and `gas` are for `batch_size` inputs."""

    input_shape: tuple[int, ...]
    layers: list[LayerSummary]
    parameters: int
    classes: int
    batch_size: int
    setup_power: int
    gas: int
    largest_batch: int


def inspect(model: Model, batch_size: int | None = None) -> Inspection:
    architecture = model.floats.architecture
    sizes = range(1, MAX_BATCH_SIZE + 1)
    largest = bisect_left(sizes, True, key=lambda size: not _fits(architecture, size))
    batch_size = batch_size or max(min(USUAL_BATCH_SIZE, largest), 1)
    circuit = _circuit(architecture, batch_size)
    layers = describe_layers(architecture)
    return Inspection(
        input_shape=model.input_format.shape,
        layers=layers,
        parameters=sum(layer.parameters for layer in layers),
        classes=architecture.classes,
        batch_size=batch_size,
        setup_power=bits_for(circuit.srs_size),
        gas=estimate_gas(circuit),
        largest_batch=largest,
    )


def _circuit(architecture: Architecture, batch_size: int) -> Circuit:
    power = choose_column_power(architecture, batch_size, NO_SIGNATURE)
    return fitting_circuit(architecture, batch_size, power)


def _fits(architecture: Architecture, batch_size: int) -> bool:
    try:
        _circuit(architecture, batch_size)
    except InvalidNetwork:
        return False
    return True
