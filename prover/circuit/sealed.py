"""The columns and shards of sealed data, which is committed before any model is known."""

from dataclasses import replace

from covey.prover.circuit.circuit import Circuit
from covey.prover.circuit.compile import MIN_COLUMN_POWER, compile_circuit
from covey.prover.circuit.cost import choose_column_power
from covey.prover.circuit.data import DataLayout
from covey.prover.circuit.fitting import fit_tallies
from covey.prover.circuit.slices import compile_last
from covey.prover.constraints.relations import bits_for
from covey.prover.network.architecture import Architecture
from covey.prover.network.outputs import NO_SIGNATURE
from covey.prover.tallies.scorecard import Scorecard

_LONGEST_SEAL_POWER = 18  # what `choose_column_power` gives circuits of up to 2^26 cells
# Each slice pays gas for all columns of its shard, and the last proof for one carry a shard.
_MOST_UNSHARDED_COLUMNS, _SHARD_COLUMNS = 256, 64


def seal_column_power(srs_size: int) -> int:
    return max(min(srs_size.bit_length() - 1, _LONGEST_SEAL_POWER), MIN_COLUMN_POWER)


def seal_shard_size(data: DataLayout, seal_power: int) -> int:
    """The examples in each of a seal's shards, or 0 for data that a proof can read whole."""
    if data.column_count(seal_power) <= _MOST_UNSHARDED_COLUMNS:
        return 0
    fitting = (_SHARD_COLUMNS << seal_power) // DataLayout(data.shape, 1).inputs.cells
    return 1 << max(min(fitting, data.examples).bit_length() - 1, 0)


def compile_sealed(
    architecture: Architecture,
    examples: int,
    seal_power: int,
    scorecard: Scorecard,
    weight_power: int | None = None,
    slice_size: int | None = None,
) -> Circuit:
    """The circuit for data in columns of 2^seal_power, and a model in columns of 2^weight_power.

    Data that fills less than a column has the same commitment in any column that holds it.
    Without a `slice_size`, that which takes the fewest proofs is chosen; 0 means one proof.
    """
    data = DataLayout(architecture.input.shape, examples, scorecard.task)
    wanted = choose_column_power(architecture, examples, NO_SIGNATURE, None, scorecard)
    power = min(seal_power, max(bits_for(data.placed[1]), wanted, weight_power or 0))
    data = replace(data, shard_size=seal_shard_size(data, seal_power))

    def circuit_for(size: int) -> Circuit:
        if size or data.shard_size:
            return compile_last(
                architecture, data, size, power, NO_SIGNATURE, scorecard, weight_power
            )
        return compile_circuit(architecture, examples, power, NO_SIGNATURE, scorecard, weight_power)

    if slice_size is None:
        return fit_tallies(data.shard.samples, circuit_for, whole_batch=False)
    return circuit_for(slice_size)
