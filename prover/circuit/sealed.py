"""The column lengths of sealed data, which is committed before any model is known."""

from covey.prover.circuit.circuit import Circuit
from covey.prover.circuit.compile import MIN_COLUMN_POWER, compile_circuit
from covey.prover.circuit.cost import choose_column_power
from covey.prover.circuit.data import DataLayout
from covey.prover.constraints.relations import bits_for
from covey.prover.network.architecture import Architecture
from covey.prover.network.outputs import NO_SIGNATURE
from covey.prover.tallies.scorecard import Scorecard

_LONGEST_SEAL_POWER = 18  # what `choose_column_power` gives circuits of up to 2^26 cells


def seal_column_power(srs_size: int) -> int:
    return max(min(srs_size.bit_length() - 1, _LONGEST_SEAL_POWER), MIN_COLUMN_POWER)


def compile_sealed(
    architecture: Architecture,
    examples: int,
    seal_power: int,
    scorecard: Scorecard,
    weight_power: int | None = None,
) -> Circuit:
    """The circuit for data in columns of 2^seal_power, and a model in columns of 2^weight_power.

    Data that fills less than a column has the same commitment in any column that holds it.
    """
    _, cells = DataLayout(architecture.input.shape, examples, scorecard.task).placed
    wanted = choose_column_power(architecture, examples, NO_SIGNATURE, None, scorecard)
    power = min(seal_power, max(bits_for(cells), wanted, weight_power or 0))
    return compile_circuit(architecture, examples, power, NO_SIGNATURE, scorecard, weight_power)
