"""What a circuit costs to verify on chain, and the column length that suits it."""

from covey.prover.circuit.circuit import Circuit
from covey.prover.circuit.compile import MAX_COLUMN_POWER, MIN_COLUMN_POWER, compile_circuit
from covey.prover.circuit.relations import bits_for
from covey.prover.layers.base import InvalidNetwork
from covey.prover.network.architecture import Architecture
from covey.prover.network.outputs import SignatureRule

TRANSACTION_GAS_LIMIT = 1 << 24  # EIP-7825

# Fitted to receipts; a test holds the estimate to them.
_FIXED_GAS = 245_000
_GAS_PER_COLUMN = 8_600
_GAS_PER_PAD = 800
_GAS_PER_READING = 4_300
_GAS_PER_TABLE = 42_000
_GAS_PER_WINDOW_STEP = 200
_GAS_PER_OUTPUT_BYTE = 60


def estimate_gas(circuit: Circuit) -> int:
    """The gas of a transaction that hands one proof to the verifier."""
    readings = [term.reading for term in circuit.linear_terms]
    readings += [factor.reading for factor in circuit.factors]
    windows = {axis for reading in readings for axis in reading.axes if not axis.is_direct}
    return (
        _FIXED_GAS
        + _GAS_PER_COLUMN * len(circuit.layout.columns)
        + _GAS_PER_PAD * circuit.pad_count
        + _GAS_PER_READING * len(readings)
        + _GAS_PER_TABLE * len(circuit.table_sums)
        + _GAS_PER_WINDOW_STEP
        * sum(at.outer.size * at.inner.size + at.cells.size for at in windows)
        + _GAS_PER_OUTPUT_BYTE * circuit.outputs_length
    )


def choose_column_power(
    architecture: Architecture,
    batch_size: int,
    signature_rule: SignatureRule,
    srs_size: int | None = None,
) -> int:
    """The prover's time grows with a column's length, and the gas with the number of columns.

    A small circuit gets at most 16 columns. Past 2^16 cells a column, length and number both grow
    with the square root of the circuit. A smaller set-up gives shorter columns.
    """
    finest = compile_circuit(architecture, batch_size, MIN_COLUMN_POWER, signature_rule)
    bits = bits_for(len(finest.layout.columns)) + MIN_COLUMN_POWER
    power = min(bits - 4, max(16, (bits + 1) // 2 + 5))
    power = min(max(power, MIN_COLUMN_POWER), MAX_COLUMN_POWER)
    if srs_size is None:
        return power
    power = max(min(power, srs_size.bit_length() - 1), MIN_COLUMN_POWER)
    needed = compile_circuit(architecture, batch_size, power, signature_rule).srs_size
    if needed > srs_size:
        raise InvalidNetwork(f"the set-up has {srs_size} powers, and this needs at least {needed}")
    return power
