"""What a circuit costs to verify on chain, and the column length that suits it."""

from covey.prover.circuit.circuit import Constraints
from covey.prover.circuit.compile import (
    MAX_BATCH_SIZE,
    MAX_COLUMN_POWER,
    MIN_COLUMN_POWER,
    cell_count,
)
from covey.prover.circuit.program import Group
from covey.prover.circuit.terms import program_for
from covey.prover.constraints.relations import bits_for
from covey.prover.network.architecture import Architecture
from covey.prover.network.outputs import NO_SIGNATURE, SignatureRule
from covey.prover.tallies.scorecard import Scorecard

# Fitted to receipts; a test holds the estimate to them.
_FIXED_GAS = 180_000
_GAS_PER = {
    "column": 7_640,
    "column's weight": 57,
    "strand": 1_550,
    "pad": 948,
    "table": 18_100,
    "constant": 170,
    "axis": 669,
    "axis's bit": 37,
    "term": 303,
    "window": 496,
    "window's tap": 87,
    "window's place": 215,
    "public byte": 31,
    "public number": 21,
}

_LONE_PROOF_BITS = 29  # its cells with their helpers; a larger batch is cut into smaller slices


def estimate_gas(circuit: Constraints) -> int:
    """The gas of a transaction that hands one proof to the verifier."""
    return _FIXED_GAS + sum(_GAS_PER[name] * count for name, count in _counts(circuit).items())


def _counts(circuit: Constraints) -> dict[str, int]:
    layout, (program, _) = circuit.layout, program_for(circuit)
    records, axes = program.records, program.chained_axes()
    windows, vectors = records[Group.WINDOWS], records[Group.VECTORS]
    return {
        "column": layout.column_count,
        "column's weight": 1 << layout.address_bits - layout.column_power,
        "strand": circuit.strands,
        "pad": circuit.pad_count,
        "table": len(records[Group.TABLES]),
        "constant": len(records[Group.CONSTANTS]) + circuit.multiplier_count,
        "axis": len(axes),
        "axis's bit": sum(
            bits_for(axis.size) - (lower.full_bits if lower else 0) for axis, lower in axes.items()
        ),
        "term": sum(map(len, records[Group.SUMS])),
        "window": sum(window.outer.size for window in windows),
        "window's tap": sum(window.outer.size * window.taps.size for window in windows),
        "window's place": sum(window.cells.size for window in windows),
        "public byte": circuit.outputs_length + len(program.data),
        "public number": sum(vector.size for vector in vectors),
    }


def choose_column_power(
    architecture: Architecture,
    batch_size: int,
    signature_rule: SignatureRule,
    srs_size: int | None = None,
    scorecard: Scorecard | None = None,
) -> int:
    """Choose the columns' length: longer ones cost the prover time, and more of them cost gas.

    A small circuit gets at most 16 columns. Past 2^16 cells a column, length and number both grow
    with the square root of the circuit. Tallies, which every party pays for in every round, go on
    to 2^17. A smaller set-up gives shorter columns.
    """
    batch_size = min(batch_size, MAX_BATCH_SIZE)
    bits = bits_for(cell_count(architecture, batch_size, signature_rule, scorecard))
    if bits > _LONE_PROOF_BITS:
        one = cell_count(architecture, 1, NO_SIGNATURE)
        bits = max(_LONE_PROOF_BITS - 1, bits_for(one))
    power = min(bits - 4, max(17 if scorecard else 16, (bits + 1) // 2 + 5))
    power = min(max(power, MIN_COLUMN_POWER), MAX_COLUMN_POWER)
    if srs_size is None:
        return power
    return max(min(power, srs_size.bit_length() - 1), MIN_COLUMN_POWER)
