"""What a circuit costs to verify on chain, and the column length that suits it."""

from covey.prover.circuit.circuit import Axis, Constraints
from covey.prover.circuit.compile import (
    MAX_BATCH_SIZE,
    MAX_COLUMN_POWER,
    MIN_COLUMN_POWER,
    cell_count,
)
from covey.prover.constraints.relations import bits_for
from covey.prover.network.architecture import Architecture
from covey.prover.network.outputs import NO_SIGNATURE, SignatureRule
from covey.prover.tallies.scorecard import Scorecard

# Fitted to receipts; a test holds the estimate to them.
_FIXED_GAS = 128_000
_GAS_PER_STRAND = 1_800
_GAS_PER_COLUMN = 8_130
_GAS_PER_PAD = 1_875
_GAS_PER_TABLE = 27_400
_GAS_PER_AXIS = 1_280
_GAS_PER_READING = 1_000
_GAS_PER_PART = 325
_GAS_PER_STACK = 200
_GAS_PER_WINDOW = 800
_GAS_PER_WINDOW_TAP = 104
_GAS_PER_WINDOW_PLACE = 73
_GAS_PER_SHIFTED_BIT = 600
_GAS_PER_OUTPUT_BYTE = 26
_GAS_PER_PUBLIC_NUMBER = 30

_LONE_PROOF_BITS = 29  # its cells with their helpers; a larger batch is cut into smaller slices


def estimate_gas(circuit: Constraints) -> int:
    """The gas of a transaction that hands one proof to the verifier."""
    readings = [term.reading for term in circuit.linear_terms]
    readings += [factor.reading for factor in circuit.factors]
    axes = {axis for reading in readings for axis in reading.axes}
    axes |= {axis for term in circuit.products for axis in term.weights}
    stacks = [(found.bits, limbs) for found in readings for limbs in found.stacks if limbs > 1]
    live = {axis.over_live_places() for found in readings if found.constant for axis in found.axes}
    return (
        _FIXED_GAS
        + _GAS_PER_COLUMN * circuit.layout.column_count
        + _GAS_PER_STRAND * circuit.strands
        + _GAS_PER_PAD * circuit.pad_count
        + _GAS_PER_TABLE * len(circuit.table_sums)
        + _GAS_PER_AXIS * (len(axes) + len(set(stacks)))
        + _GAS_PER_STACK * len(stacks)
        + sum(_GAS_PER_READING + _GAS_PER_PART * len(reading.stacks) for reading in readings)
        + sum(_window_gas(axis) for axis in axes | live if not axis.is_direct)
        + _GAS_PER_OUTPUT_BYTE * circuit.outputs_length
        + _GAS_PER_PUBLIC_NUMBER * sum(term.run.size for term in circuit.public_sums)
    )


def _window_gas(axis: Axis) -> int:
    if axis.inner.size == axis.stride == 1 and axis.offset >= 0:
        return _GAS_PER_SHIFTED_BIT * max(axis.outer.bits, axis.cells.bits)
    each = _GAS_PER_WINDOW + _GAS_PER_WINDOW_TAP * axis.inner.size
    return each * axis.outer.size + _GAS_PER_WINDOW_PLACE * axis.cells.size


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
