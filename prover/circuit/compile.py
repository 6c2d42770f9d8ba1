"""Compiles an architecture for one batch size and one column length."""

from functools import lru_cache

from covey.prover.circuit.circuit import ROW, ROW_BITS, Circuit, Columns, Layout, TableSum
from covey.prover.circuit.lookups import LookupTensors, lookup_relations, range_lookup
from covey.prover.circuit.lowering import Lowering
from covey.prover.circuit.network import batch_tensor, constrain_network
from covey.prover.constraints.builder import Builder, TableLookup
from covey.prover.constraints.layout import place, round_up
from covey.prover.constraints.relations import Section, Tensor
from covey.prover.layers.base import InvalidNetwork
from covey.prover.network.architecture import Architecture
from covey.prover.network.outputs import SignatureRule
from covey.prover.network.weights import weight_columns, weight_layout

MIN_COLUMN_POWER, MAX_COLUMN_POWER = ROW_BITS, 24
MAX_BATCH_SIZE = 1 << 16
MAX_CELLS = 1 << 28


@lru_cache(maxsize=32)
def compile_circuit(
    architecture: Architecture, batch_size: int, column_power: int, signature_rule: SignatureRule
) -> Circuit:
    """The circuit for batches of `batch_size`, in columns of 2^column_power cells."""
    if not MIN_COLUMN_POWER <= column_power <= MAX_COLUMN_POWER:
        raise InvalidNetwork(
            f"a column has 2^{MIN_COLUMN_POWER} to 2^{MAX_COLUMN_POWER} cells, not 2^{column_power}"
        )
    builder = _relations(architecture, batch_size, signature_rule)
    layout, lookups = _lay_out(builder, architecture, batch_size, column_power)

    lowering, table_sums = Lowering(layout.addresses), []
    for relation in builder.relations:
        lowering.add(relation)
    for lookup in lookups:
        _, number = map(lowering.add, lookup_relations(lookup))
        counts = layout.addresses[LookupTensors.of(lookup).counts]
        table_sums.append(TableSum(number, counts, builder.constant(lookup.table).offset))

    return Circuit(
        architecture=architecture,
        batch_size=batch_size,
        signature_rule=signature_rule,
        layout=layout,
        relations=tuple(lowering.names),
        factors=tuple(lowering.factors),
        products=tuple(lowering.products),
        linear_terms=tuple(lowering.linear_terms),
        public_sums=tuple(lowering.public_sums),
        table_sums=tuple(table_sums),
        variables=lowering.variables,
        constants=bytes(builder.constants),
        privates=tuple(builder.privates),
        lookups=tuple(lookups),
    )


def cell_count(architecture: Architecture, batch_size: int, signature_rule: SignatureRule) -> int:
    """How many cells a proof commits to, in the shortest columns."""
    builder = _relations(architecture, batch_size, signature_rule)
    layout, _ = _lay_out(builder, architecture, batch_size, MIN_COLUMN_POWER)
    return layout.column_count << MIN_COLUMN_POWER


def _relations(architecture: Architecture, batch_size: int, rule: SignatureRule) -> Builder:
    if not 1 <= batch_size <= MAX_BATCH_SIZE:
        raise InvalidNetwork(f"a batch has 1 to {MAX_BATCH_SIZE} inputs, not {batch_size}")
    return constrain_network(architecture, batch_size, rule)


def _lay_out(
    builder: Builder, architecture: Architecture, batch_size: int, column_power: int
) -> tuple[Layout, list[TableLookup]]:
    """Place the sections one after the other: no column holds cells of two of them."""
    length = 1 << column_power
    sections = {Section.WEIGHTS: Columns(0, weight_columns(architecture, column_power))}
    addresses = dict(weight_layout(architecture)[0])

    def next_column() -> int:
        return max(columns.numbers.stop for columns in sections.values()) * length

    def add_section(section: Section, start: int, end: int) -> None:
        sections[section] = Columns(start // length, round_up(end - start, length) // length)

    def add_aligned_section(section: Section, tensors: list[Tensor]) -> None:
        start = round_up(next_column(), max(tensor.alignment for tensor in tensors))
        placed, end = place(tensors, start, grain=ROW)
        addresses.update(placed)
        add_section(section, start, end)

    start = next_column()
    placed, end = place((limb for private in builder.privates for limb in private.limbs), start)
    ranged = round_up(end, ROW)
    batch = batch_tensor(architecture, batch_size)
    if ranged + batch.cells > MAX_CELLS:
        raise InvalidNetwork(
            f"{batch_size} inputs need {ranged + batch.cells:,} cells, above the limit of "
            f"{MAX_CELLS:,}: prove a smaller batch"
        )
    lookups = [range_lookup(ranged), *builder.lookups]
    tensors = [LookupTensors.of(lookup) for lookup in lookups]
    addresses |= placed | {tensors[0].source: 0}
    addresses |= {found.counts: ranged + ROW * row for row, found in enumerate(tensors)}
    spare = ranged + ROW * len(tensors)
    add_section(Section.WITNESS, start, spare + ROW)
    add_aligned_section(Section.HELPERS, [found.helper for found in tensors])
    add_aligned_section(Section.BATCH, [batch])
    return Layout(column_power, sections, addresses, ranged, spare), lookups
