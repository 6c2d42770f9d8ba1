"""What a circuit costs to verify on chain, and the column length that suits it."""

from functools import lru_cache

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
_FIXED_GAS = 184_000
_GAS_PER = {
    "column": 7_630,
    "column's weight": 70,
    "strand": 1_350,
    "pad": 712,
    "factor": 661,
    "table": 14_200,
    "constant": 149,
    "axis": 469,
    "cut axis's bit": 158,
    "whole axis's bit": 90,
    "term": 210,
    "tap": 782,
    "tap in a window": 90,
    "weight along a window": 137,
    "public byte": 16,
    "public number": 33,
}
_SQUARED_WORDS_A_GAS = 512  # the price of memory

_LONE_PROOF_BITS = 29  # its cells with their helpers; a larger batch is cut into smaller slices


@lru_cache(maxsize=8)
def estimate_gas(circuit: Constraints) -> int:
    """The gas of a transaction that hands one proof to the verifier."""
    gas = sum(_GAS_PER[name] * count for name, count in _counts(circuit).items())
    words = sum(map(program_for(circuit)[0].size_of, Group))
    return _FIXED_GAS + gas + words**2 // _SQUARED_WORDS_A_GAS


def _counts(circuit: Constraints) -> dict[str, int]:
    layout, (program, _) = circuit.layout, program_for(circuit)
    records, axes = program.records, program.chained_axes()
    windows, vectors = records[Group.WINDOWS], records[Group.VECTORS]
    return {
        "column": layout.column_count,
        "column's weight": layout.sections[max(layout.sections)].numbers.stop,
        "strand": circuit.strands,
        "pad": circuit.pad_count,
        "factor": len(circuit.factors),
        "table": len(records[Group.TABLES]),
        "constant": len(records[Group.CONSTANTS]) + circuit.multiplier_count,
        "axis": len(axes),
        "cut axis's bit": sum(axis.bits for axis in axes if not axis.is_whole),
        "whole axis's bit": sum(
            axis.bits - (lower.bits if lower else 0)
            for axis, lower in axes.items()
            if axis.is_whole
        ),
        "term": sum(map(len, records[Group.SUMS])),
        "tap": sum(window.taps.size for window in windows),
        "tap in a window": sum(window.outer.size * window.taps.size for window in windows),
        "weight along a window": sum(window.outer.size + window.cells.size for window in windows),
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
