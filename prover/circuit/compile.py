"""Compiles an architecture for one batch size and one column length."""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import chain
from typing import Any

from covey.prover.circuit.circuit import ROW, ROW_BITS, Circuit, Columns, Layout, TableSum
from covey.prover.circuit.data import DataLayout
from covey.prover.circuit.lookups import (
    LookupTensors,
    lookup_relations,
    permutation_helper,
    permutation_relations,
    range_lookup,
)
from covey.prover.circuit.lowering import Lowering
from covey.prover.circuit.network import constrain_network
from covey.prover.constraints.builder import TableLookup
from covey.prover.constraints.layout import place, round_up
from covey.prover.constraints.relations import Index, Section, Tensor, Value, bits_for, total
from covey.prover.constraints.worksheet import Worksheet
from covey.prover.layers.base import InvalidNetwork
from covey.prover.network.architecture import Architecture
from covey.prover.network.outputs import NO_SIGNATURE, SignatureRule
from covey.prover.network.weights import weight_columns, weight_layout
from covey.prover.tallies.scorecard import Scorecard

MIN_COLUMN_POWER, MAX_COLUMN_POWER = ROW_BITS, 24
MAX_BATCH_SIZE = 1 << 16
MAX_CELLS = 1 << 30  # of one proof's batch and range check together, and of a model
_MAX_ADDRESS_BITS = 32  # the verifier's room for a point

Placed = tuple[dict[Tensor, int], int]  # addresses from a section's start, and where they end


@dataclass(frozen=True)
class Draft:
    """A network's relations before they have addresses, and the commitments that they read.

    An alias is another shape for the cells of a tensor of the witness.
    """

    sheet: Worksheet
    architecture: Architecture
    data: DataLayout
    signature_rule: SignatureRule
    scorecard: Scorecard | None
    batch: Placed
    carry: Placed | None = None
    aliases: dict[Tensor, Tensor] = field(default_factory=dict)
    ranges_weights: bool = True
    ranges_data: bool = False


@lru_cache(maxsize=32)
def compile_circuit(
    architecture: Architecture,
    batch_size: int,
    column_power: int,
    signature_rule: SignatureRule,
    scorecard: Scorecard | None = None,
    weight_power: int | None = None,
    *,
    ranges_weights: bool = True,
) -> Circuit:
    """The circuit for batches of `batch_size` examples, in columns of 2^column_power cells.

    It states the scorecard's tallies on hidden data or, without one, the classes of a public
    batch. Give `weight_power` for a model that was committed in other columns. Without
    `ranges_weights` it is sound only beside another proof that checks the weights' range.
    """
    draft = _whole_batch(architecture, batch_size, signature_rule, scorecard)
    return assemble(replace(draft, ranges_weights=ranges_weights), column_power, weight_power)


@lru_cache(maxsize=2)
def compile_range(architecture: Architecture, column_power: int) -> Circuit:
    """The circuit that checks the range of the model's cells, and nothing else."""
    data = DataLayout(architecture.input.shape, 0)
    draft = Draft(Worksheet(), architecture, data, NO_SIGNATURE, None, ({}, 0))
    return replace(assemble(draft, column_power), publishes=False)


def assemble(draft: Draft, column_power: int, weight_power: int | None = None) -> Circuit:
    """Give the draft's tensors their addresses, and lower its relations."""
    weight_power = column_power if weight_power is None else weight_power
    for power in column_power, weight_power:
        if not MIN_COLUMN_POWER <= power <= MAX_COLUMN_POWER:
            raise InvalidNetwork(
                f"a column has 2^{MIN_COLUMN_POWER} to 2^{MAX_COLUMN_POWER} cells, not 2^{power}"
            )
    layout, lookups = _lay_out(draft, column_power, weight_power)
    cells = layout.ranged - layout.first_ranged + draft.batch[1]
    if cells > MAX_CELLS or layout.address_bits > _MAX_ADDRESS_BITS:
        raise InvalidNetwork(
            f"the model is too large: one proof needs {cells:,} cells at addresses of "
            f"{layout.address_bits} bits, and may have {MAX_CELLS:,} and {_MAX_ADDRESS_BITS}"
        )
    return Circuit(
        architecture=draft.architecture,
        data=draft.data,
        scorecard=draft.scorecard,
        weight_power=weight_power,
        signature_rule=draft.signature_rule,
        privates=tuple(draft.sheet.builder.privates),
        **lower(draft.sheet, layout, lookups),
    )


def lower(sheet: Worksheet, layout: Layout, lookups: list[TableLookup]) -> dict[str, Any]:
    """The fields of `Constraints`, for a worksheet whose tensors have been laid out."""
    builder, lowering, table_sums = sheet.builder, Lowering(layout.addresses), []
    for relation in chain(builder.relations, *map(permutation_relations, sheet.permutations)):
        lowering.add(relation)
    for lookup in lookups:
        _, number = map(lowering.add, lookup_relations(lookup))
        counts = layout.addresses[LookupTensors.of(lookup).counts]
        table_sums.append(TableSum(number, counts, builder.constant(lookup.table).offset))

    return {
        "layout": layout,
        "relations": tuple(lowering.names),
        "factors": tuple(lowering.factors),
        "products": tuple(lowering.products),
        "linear_terms": tuple(lowering.linear_terms),
        "public_sums": tuple(lowering.public_sums),
        "table_sums": tuple(table_sums),
        "variables": lowering.variables,
        "constants": bytes(builder.constants),
        "derived": tuple(sheet.derived),
        "lookups": tuple(lookups),
        "permutations": tuple(sheet.permutations),
    }


def cell_count(
    architecture: Architecture,
    batch_size: int,
    signature_rule: SignatureRule,
    scorecard: Scorecard | None = None,
) -> int:
    """How many cells a proof commits to, in the shortest columns."""
    draft = _whole_batch(architecture, batch_size, signature_rule, scorecard)
    layout, _ = _lay_out(draft, MIN_COLUMN_POWER, MIN_COLUMN_POWER)
    return layout.column_count << MIN_COLUMN_POWER


def check_batch_size(batch_size: int) -> None:
    if not 1 <= batch_size <= MAX_BATCH_SIZE:
        raise InvalidNetwork(f"a batch has 1 to {MAX_BATCH_SIZE} inputs, not {batch_size}")


def _whole_batch(
    architecture: Architecture, batch_size: int, rule: SignatureRule, scorecard: Scorecard | None
) -> Draft:
    check_batch_size(batch_size)
    data = DataLayout(architecture.input.shape, batch_size)
    if scorecard:
        data = replace(data, task=scorecard.task, probes=rule.probes)
    sheet = constrain_network(architecture, data, rule, scorecard)
    is_sealed = scorecard is not None and scorecard.sealed
    return Draft(sheet, architecture, data, rule, scorecard, data.placed, ranges_data=is_sealed)


def _lay_out(
    draft: Draft, column_power: int, weight_power: int
) -> tuple[Layout, list[TableLookup]]:
    """Place the sections one after the other: no column holds cells of two of them."""
    sheet, architecture = draft.sheet, draft.architecture
    length = 1 << column_power
    sections = {Section.WEIGHTS: Columns(0, weight_columns(architecture, weight_power))}

    def next_column(alignment: int = 1) -> int:
        last = max(columns.numbers.stop for columns in sections.values())
        return round_up(last * length, alignment)

    def add_section(section: Section, start: int, end: int) -> None:
        sections[section] = Columns(start // length, round_up(end - start, length) // length)

    committed = Tensor("weights", Section.WEIGHTS, (sections[Section.WEIGHTS].count, length))
    weights = _weights_end_to_end(sheet, architecture, committed, weight_power)
    limbs = [limb for found in sheet.builder.privates for limb in found.limbs]
    limbs += [limb for found in sheet.derived for limb in found.limbs]
    # The range check reads one tensor, so a witness that is checked alone must be aligned.
    start = next_column(1 if draft.ranges_weights else 1 << bits_for(place(limbs, 0)[1]))
    first_ranged = 0 if draft.ranges_weights else start
    addresses, end = place(limbs, start)
    addresses[committed] = 0
    addresses |= _moved(weight_layout(architecture)[0], addresses[weights])
    addresses |= {alias: addresses[tensor] for alias, tensor in draft.aliases.items()}

    ranged, (in_data, data_cells) = round_up(end, ROW), draft.batch
    lookups = [
        range_lookup("range", Section.WEIGHTS, ranged - first_ranged),
        *sheet.builder.lookups,
    ]
    if draft.ranges_data:
        lookups.append(range_lookup("data range", Section.BATCH, data_cells))
        in_data = in_data | {LookupTensors.of(lookups[-1]).source: 0}
    tensors = [LookupTensors.of(lookup) for lookup in lookups]
    addresses[tensors[0].source] = first_ranged
    addresses |= {found.counts: ranged + ROW * row for row, found in enumerate(tensors)}
    spare = ranged + ROW * len(tensors)
    add_section(Section.WITNESS, start, spare + ROW)

    helpers = [*(found.helper for found in tensors), *map(permutation_helper, sheet.permutations)]
    start = next_column(max(tensor.alignment for tensor in helpers))
    placed, end = place(helpers, start, grain=ROW)
    add_section(Section.HELPERS, start, end)
    start = next_column(1 << bits_for(data_cells))
    add_section(Section.BATCH, start, start + data_cells)
    addresses |= placed | _moved(in_data, start)
    if draft.carry:
        in_carry, carry_cells = draft.carry
        start = next_column(1 << bits_for(carry_cells))
        add_section(Section.CARRY, start, start + carry_cells)
        addresses |= _moved(in_carry, start)
    return Layout(column_power, sections, addresses, ranged, spare, first_ranged), lookups


def _weights_end_to_end(
    sheet: Worksheet, architecture: Architecture, committed: Tensor, weight_power: int
) -> Tensor:
    """The tensor that holds the parameters without gaps: a copy, if their columns are short."""
    (count, length), (_, cells) = committed.shape, weight_layout(architecture)
    if length == 1 << weight_power or cells <= min(length, 1 << weight_power):
        return committed
    if length < 1 << weight_power:
        raise InvalidNetwork(
            f"the model is committed in columns of 2^{weight_power} cells, which are longer than "
            f"the data's 2^{bits_for(length)}: commit it again with a set-up of that power, "
            "or evaluate it without its opening"
        )
    at = Index("column", count), Index("cell", 1 << weight_power)
    copy = sheet.define("weights' copy", at, [total(Value.of_limbs([committed])[at])], 255)
    return copy.parts[0][0]


def _moved(addresses: dict[Tensor, int], start: int) -> dict[Tensor, int]:
    return {tensor: start + address for tensor, address in addresses.items()}
