"""The circuit that a project's settings and model give its federation."""

from itertools import compress

from torch import nn

from covey.client.base.settings import InvalidConfig
from covey.client.data.schema import Schema
from covey.client.importers.torch_module import trace_module
from covey.client.project.exchange_settings import ExchangeSettings
from covey.prover.circuit.circuit import Circuit
from covey.prover.circuit.compile import compile_circuit
from covey.prover.circuit.cost import choose_column_power, estimate_gas
from covey.prover.limits import MAX_TRANSACTION_GAS


def federation_circuit(
    settings: ExchangeSettings,
    schema: Schema,
    module: nn.Module,
    batch_size: int,
    srs_size: int | None,
) -> Circuit:
    """For a set-up of that size or, without one, of the size that suits the model."""
    traced = trace_module(module, schema.encoding(), schema.shape)
    architecture = traced.architecture
    if architecture.classes != len(schema.classes):
        raise InvalidConfig(
            f"the model tells {architecture.classes} classes apart, "
            f"but the data has {len(schema.classes)}"
        )
    frozen = compress(architecture.weight_shapes, traced.frozen_layers(module))
    rule = settings.serving(architecture, frozen).signature
    power = choose_column_power(architecture, batch_size, rule, srs_size)
    circuit = compile_circuit(architecture, batch_size, power, rule)
    if (gas := estimate_gas(circuit)) > MAX_TRANSACTION_GAS:
        raise InvalidConfig(
            f"a proof would take {gas:,} gas, and a transaction holds {MAX_TRANSACTION_GAS:,}: "
            "lower exchange.test_inputs, or use a larger set-up"
        )
    return circuit
