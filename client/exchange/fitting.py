"""The circuit that a project's settings and model give its federation, and what it leaves out."""

from functools import partial
from itertools import compress

from torch import nn

from covey.client.base.settings import InvalidConfig
from covey.client.data.schema import Schema
from covey.client.exchange.plan import round_circuit
from covey.client.federation.architecture import without_scales
from covey.client.importers.torch_module import trace_module
from covey.client.project.exchange_settings import ExchangeSettings
from covey.coalition.merge.batch import merge_metric
from covey.prover.circuit.circuit import Circuit
from covey.prover.circuit.cost import choose_column_power
from covey.prover.circuit.fitting import fit_tallies, tallies_cost
from covey.prover.kzg.srs import SetupTooSmall
from covey.prover.layers.base import InvalidNetwork
from covey.prover.layers.input import Input
from covey.prover.tallies.scorecard import Scorecard
from covey.prover.tallies.task import Task


def federation_card(settings: ExchangeSettings, task: Task) -> Scorecard:
    """What each proof states: the score's tallies, and those by which the merge weighs a peer."""
    return Scorecard(task, tuple(dict.fromkeys([settings.metric(task), merge_metric(task)])))


def federation_circuit(
    settings: ExchangeSettings,
    schema: Schema,
    module: nn.Module,
    batch_size: int,
    srs_size: int | None,
) -> Circuit:
    """For a set-up of that size or, without one, of the size that suits the model."""
    traced = trace_module(module, schema.centred_encoding(), schema.shape)
    architecture, card = without_scales(traced.architecture), federation_card(settings, schema.task)
    card.task.check_outputs(architecture.shapes[-1][0])
    frozen = compress(architecture.weight_shapes, traced.frozen_layers(module))
    rule = settings.serving(architecture, frozen).signature
    power = choose_column_power(architecture, batch_size, rule, srs_size, card)
    circuit_for = partial(round_circuit, architecture, batch_size, power, rule, card)
    try:
        circuit = fit_tallies(batch_size, circuit_for, whole_batch=True)
    except InvalidNetwork as error:
        raise InvalidConfig(f"{error} (exchange.test_inputs)") from None
    if srs_size and srs_size < (needed := tallies_cost(circuit).setup_size):
        raise SetupTooSmall(srs_size, needed)
    return circuit


def as_received(scales: tuple[float, ...], encoding: Input) -> tuple[float, ...]:
    """A peer's committed scales, with the input's put back."""
    return *(max(encoding.scales) if scale == 1 else scale for scale in scales[:-1]), scales[-1]
