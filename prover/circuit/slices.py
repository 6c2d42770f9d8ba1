"""Tallies as a series of proofs: one for each slice of the batch, and a last one that counts.

A slice runs the layers on some inputs, and shows that a hiding commitment, the carry, holds what
came out. It publishes nothing. The last proof reads the carries and the labels. It has the outputs
of a whole batch's proof, and it alone checks the weights' range.
"""

from dataclasses import replace
from functools import lru_cache
from operator import attrgetter
from typing import cast

from covey.prover.bn254.curve import POINT_BYTES
from covey.prover.circuit.answers import LayerResult, above_zero, publish_signature
from covey.prover.circuit.carry import CarryLayout
from covey.prover.circuit.circuit import Circuit, Columns
from covey.prover.circuit.compile import Draft, assemble
from covey.prover.circuit.data import DataLayout
from covey.prover.circuit.metrics import constrain_tallies
from covey.prover.circuit.network import constrain_layers, start_sheet
from covey.prover.constraints.relations import (
    Index,
    PublicVector,
    Section,
    Tensor,
    Value,
    bits_for,
    indices_of,
    shifted,
    total,
)
from covey.prover.constraints.worksheet import Numbers, Reader, Worksheet
from covey.prover.layers.base import InvalidNetwork
from covey.prover.network.architecture import Architecture
from covey.prover.network.outputs import SignatureRule
from covey.prover.tallies.scorecard import Scorecard


@lru_cache(maxsize=8)
def compile_last(
    architecture: Architecture,
    data: DataLayout,
    slice_size: int,
    column_power: int,
    rule: SignatureRule,
    scorecard: Scorecard,
    weight_power: int | None = None,
) -> Circuit:
    """The circuit of the last proof, after slices of `slice_size` inputs. It stands for all."""
    if not 1 <= slice_size <= data.shard.samples or slice_size.bit_count() > 1:
        raise InvalidNetwork(f"this batch cannot be cut into slices of {slice_size} inputs")
    carry = _carry_layout(architecture, data, rule, column_power)
    sheet = start_sheet(architecture, scorecard)
    builder, gatherer = sheet.builder, _Gatherer(sheet, carry, data.shard_count)

    offset, width = scorecard.length, rule.bytes_per_neuron(data.samples)
    for node, tensor in carry.bits.items():
        builder.layer = node
        at = Index("neuron", tensor.shape[0]), Index("probe", data.probes)
        fires = Value.of_limbs([gatherer.gather(tensor, data.probes)])
        publish_signature(builder, fires, at, PublicVector(True, offset, width))
        offset += width * tensor.shape[0]

    builder.layer = architecture.last
    raised = Value.of_limbs([gatherer.gather(limb, data.samples) for limb in carry.logits])
    at = Index("channel", carry.outputs), Index("sample", data.examples)
    terms = [total((raised - carry.largest)[at])]
    logits = LayerResult(at, terms, attrgetter("wide"), carry.largest)
    constrain_tallies(sheet, scorecard, logits.after(data.probes), data.labels)

    carries = gatherer.addresses, data.shard_count * carry.cells
    draft = Draft(sheet, architecture, data, rule, scorecard, data.placed, carries)
    draft = replace(draft, aliases=gatherer.aliases, ranges_data=scorecard.sealed)
    return replace(assemble(draft, column_power, weight_power), slice_size=slice_size)


def slice_count(last: Circuit) -> int:
    """How many proofs come before this one."""
    return -(-last.data.samples // last.slice_size) if last.slice_size else 0


def slice_place(last: Circuit, number: int) -> tuple[int, int]:
    """The shard in which a slice lies, and its first input's place there."""
    return divmod(number * last.slice_size, carry_layout(last).width)


def carry_layout(last: Circuit) -> CarryLayout:
    return _carry_layout(last.architecture, last.data, last.signature_rule, last.column_power)


def carry_bytes(last: Circuit) -> int:
    """The length of the commitment to all shards' carries."""
    return POINT_BYTES * last.layout.sections.get(Section.CARRY, Columns(0, 0)).count


def compile_slice(last: Circuit, number: int) -> Circuit:
    """A slice's circuit. Slices at the same place of their shards have the same one."""
    return _compile_slice(last, slice_place(last, number)[1])


@lru_cache(maxsize=4)
def _compile_slice(last: Circuit, start: int) -> Circuit:
    architecture, shard, carry = last.architecture, last.data.shard, carry_layout(last)
    sheet = start_sheet(architecture, last.scorecard)
    builder, size = sheet.builder, last.slice_size

    # The copy puts the slice's inputs under the witness's range check.
    builder.layer = 1
    at = *features, sample = indices_of((*shard.shape, size))
    inputs = builder.private(
        "inputs", at, lambda trace: architecture.input.planes(trace.inputs[0], 0)
    )
    committed = total(Value.of_limbs([shard.inputs])[*features, shifted(sample, start)])
    builder.require("inputs are the batch's", at, committed, total(inputs[at]).times(-1))
    result_of = constrain_layers(sheet, architecture, inputs, last.scorecard)

    for node, tensor in carry.bits.items():
        probed = result_of(node, size)
        neuron, sample = probed.indices
        fires = total(above_zero(builder, "signature", probed)[neuron, sample])
        carried = total(Value.of_limbs([tensor])[neuron, shifted(sample, start)])
        builder.require("bits are carried", probed.indices, fires, carried.times(-1))
    logits = result_of(architecture.last, size)
    output, sample = logits.indices
    carried = total((Value.of_limbs(carry.logits) - carry.largest)[output, shifted(sample, start)])
    builder.require("logits are carried", logits.indices, *logits.terms, carried.times(-1))

    carries = carry.placed[0], carry.cells
    rule, card = last.signature_rule, last.scorecard
    draft = Draft(sheet, architecture, shard, rule, card, shard.placed, carries)
    circuit = assemble(replace(draft, ranges_weights=False), last.column_power, last.weight_power)
    return replace(circuit, publishes=False)


@lru_cache(maxsize=8)
def _carry_layout(
    architecture: Architecture, data: DataLayout, rule: SignatureRule, column_power: int
) -> CarryLayout:
    one = Value.of_limbs([DataLayout(data.shape, 1).inputs])
    result_of = constrain_layers(start_sheet(architecture, None), architecture, one, None)
    logits, nodes = result_of(architecture.last, 1), rule.publishing_nodes(architecture)
    neurons = tuple((node, result_of(node, 1).indices[0].size) for node in nodes)
    width = 1 << bits_for(data.shard.samples)
    return CarryLayout(logits.indices[0].size, logits.largest, neurons, width, column_power)


class _Gatherer:
    """Copies a tensor from each shard's carry into the witness, with the inputs along one axis."""

    def __init__(self, sheet: Worksheet, carry: CarryLayout, shards: int) -> None:
        self._sheet, self._carry, self._shards = sheet, carry, shards
        self.addresses: dict[Tensor, int] = {}
        self.aliases: dict[Tensor, Tensor] = {}

    def gather(self, tensor: Tensor, samples: int) -> Tensor:
        """The tensor [rows, input], for at least the batch's first `samples` inputs."""
        carry, (rows, width) = self._carry, tensor.shape
        addresses, end = carry.placed
        # All carries are one tensor, in which this one has the same place in every shard.
        filled, spot = 1 << bits_for(end), addresses[tensor] // tensor.alignment
        shape = self._shards, carry.cells // filled, filled // tensor.alignment, rows, width
        every = Tensor(f"all {tensor.name}", Section.CARRY, shape)
        self.addresses[every] = 0
        at = row, shard, sample = indices_of((rows, -(-samples // width), width))

        def compute(read: Reader) -> Numbers:
            return cast(Numbers, read.cells(every)[: shard.size, 0, spot].swapaxes(0, 1))

        copy = self._sheet.hint(tensor.name, at, compute, 255)
        carried = total(Value.of_limbs([every])[shard, 0, spot, row, sample])
        self._sheet.builder.require(
            f"{tensor.name} gathered", at, carried, total(copy[at]).times(-1)
        )
        flat = Tensor(f"gathered {tensor.name}", Section.WITNESS, (rows, shard.size * width))
        self.aliases[flat] = copy.parts[0][0]
        return flat
