"""Cuts a batch into as few proofs as memory and a chain's transactions allow."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from typing import NamedTuple

from covey.prover.bn254.curve import POINT_BYTES
from covey.prover.bn254.g2 import G2_BYTES
from covey.prover.circuit.circuit import Circuit
from covey.prover.circuit.compile import MAX_BATCH_SIZE, MAX_CELLS, compile_circuit, compile_range
from covey.prover.circuit.cost import estimate_gas
from covey.prover.circuit.encoding import encode_circuit
from covey.prover.circuit.slices import carry_bytes, compile_slice, slice_count
from covey.prover.constraints.relations import Section
from covey.prover.layers.base import InvalidNetwork
from covey.prover.limits import MAX_TRANSACTION_BYTES, MAX_TRANSACTION_GAS, USUAL_TRANSACTION_BYTES
from covey.prover.network.architecture import Architecture
from covey.prover.network.outputs import NO_SIGNATURE
from covey.prover.network.weights import weight_layout

# A model with more cells proves their range once, when it is committed. This is part of the format.
MOST_WEIGHTS_IN_A_PROOF = 1 << 25

_MULTIPLIER_BYTES, _SCALE_BYTES = 4, 8
_GAS_PER_STORED_BYTE = 220
FRAMING_BYTES = 800  # the signed transaction's own fields, and the ABI's offsets and padding


class Load(NamedTuple):
    """What one proof takes, or may take: cells in the prover's memory, and a transaction."""

    cells: int
    gas: int
    size: int

    def is_within(self, room: "Load") -> bool:
        return all(own <= most for own, most in zip(self, room, strict=True))


class Cost(NamedTuple):
    """How many proofs a batch takes, their gas together, and the powers of tau that they need."""

    proofs: int
    gas: int
    setup_size: int


# The gas leaves a tenth for the estimate's error, and for what an aggregator adds.
USUAL_ROOM = Load(1 << 28, MAX_TRANSACTION_GAS * 9 // 10, USUAL_TRANSACTION_BYTES)
MOST_ROOM = Load(MAX_CELLS, MAX_TRANSACTION_GAS, MAX_TRANSACTION_BYTES)


def fit_predictions(architecture: Architecture, batch_size: int, column_power: int) -> int:
    """The size of the slices in which to prove a public batch, or 0 for one proof."""

    def loads(slice_size: int) -> list[Load]:
        circuits = prediction_circuits(architecture, batch_size, column_power, slice_size)
        cells = _cells_of(first := next(circuits))
        if slice_size and not has_range_proof(architecture):  # few weights ride along
            cells -= weight_layout(architecture)[1]
        if cells > USUAL_ROOM.cells and slice_size != 1:  # its gas, slow to estimate, is moot
            return [Load(cells, 0, 0)]
        return [load_of(first)._replace(cells=cells), *map(load_of, islice(circuits, 1))]

    if has_range_proof(architecture):
        _require_transaction(load_of(compile_range(architecture, column_power)))
    return _slice_size(batch_size, loads, USUAL_ROOM.cells) % batch_size


def prediction_circuits(
    architecture: Architecture, batch_size: int, column_power: int, slice_size: int
) -> Iterator[Circuit]:
    """Each slice's circuit in turn. The first checks the weights, unless a range proof does."""
    ranges_weights, most = not has_range_proof(architecture), slice_size or batch_size
    for start in range(0, batch_size, most):
        size = min(most, batch_size - start)
        yield compile_circuit(
            architecture, size, column_power, NO_SIGNATURE, ranges_weights=ranges_weights
        )
        ranges_weights = False


def has_range_proof(architecture: Architecture) -> bool:
    return weight_layout(architecture)[1] > MOST_WEIGHTS_IN_A_PROOF


def predictions_cost(architecture: Architecture, batch_size: int, column_power: int) -> Cost:
    slice_size = fit_predictions(architecture, batch_size, column_power)
    circuits = [*prediction_circuits(architecture, batch_size, column_power, slice_size)]
    if has_range_proof(architecture):
        circuits.append(compile_range(architecture, column_power))
    gas = sum(map(estimate_gas, circuits)) + sum(map(_storing_gas, set(circuits)))
    return Cost(len(circuits), gas, max(circuit.srs_size for circuit in circuits))


def _storing_gas(circuit: Circuit) -> int:
    """The gas to store a circuit that is too long to go with its proof, or else 0."""
    length = len(encode_circuit(circuit, bytes(G2_BYTES)))
    return _GAS_PER_STORED_BYTE * length * (load_of(circuit).size + length > USUAL_ROOM.size)


def fit_tallies(most: int, circuit_for: Callable[[int], Circuit], whole_batch: bool) -> Circuit:
    """The circuit for a size of slices up to `most`, or for 0, that takes the fewest proofs.

    With `whole_batch`, all of the batch's commitment goes with each proof, as to an aggregator.
    """

    def loads(slice_size: int) -> list[Load]:
        last = circuit_for(slice_size)
        batch = POINT_BYTES * last.data.column_count(last.column_power) + carry_bytes(last)
        own = load_of(last, batch if whole_batch else None)
        if not slice_size:
            return [own]
        # Smaller slices would not make the last proof smaller.
        final_slice = compile_slice(last, slice_count(last) - 1)
        return [own._replace(cells=0), load_of(final_slice, batch if whole_batch else None)]

    # A member holds its data and its models too, so its slices are smaller than its lone proofs.
    return circuit_for(_slice_size(most, loads, USUAL_ROOM.cells // 2))


def tallies_cost(last: Circuit) -> Cost:
    if not (count := slice_count(last)):
        return Cost(1, estimate_gas(last), last.srs_size)
    each = compile_slice(last, count - 1)
    gas = estimate_gas(last) + count * estimate_gas(each)
    return Cost(count + 1, gas, max(last.srs_size, each.srs_size))


def load_of(circuit: Circuit, batch_bytes: int | None = None) -> Load:
    """What a proof takes. Its circuit is not counted, since a contract can keep that."""
    layout = circuit.layout
    batch = batch_bytes or POINT_BYTES * len(layout.batch_columns)
    model = POINT_BYTES * layout.sections[Section.WEIGHTS].count
    model += _MULTIPLIER_BYTES * circuit.multiplier_count + _SCALE_BYTES * circuit.scale_count
    size = FRAMING_BYTES + batch + model + circuit.outputs_length + circuit.proof_length
    return Load(_cells_of(circuit), estimate_gas(circuit), size)


def _cells_of(circuit: Circuit) -> int:
    return circuit.layout.ranged - circuit.layout.first_ranged + circuit.data.placed[1]


def _slice_size(most: int, loads_at: Callable[[int], list[Load]], slice_cells: int) -> int:
    """0 if one proof fits, or else the largest power of two that does.

    The usual room comes first, then the largest transaction, and last the most memory.
    """

    def fits(slice_size: int, room: Load) -> bool:
        room = room._replace(cells=slice_cells) if slice_size else room
        return all(load.is_within(room) for load in loads(slice_size))

    @cache
    def loads(slice_size: int) -> list[Load]:
        try:
            return loads_at(slice_size)
        except InvalidNetwork:
            return [Load(MAX_CELLS + 1, 0, 0)]

    powers = reversed(range(min(most, MAX_BATCH_SIZE).bit_length()))
    sizes = [0, *(1 << power for power in powers)]
    for room in USUAL_ROOM, MOST_ROOM._replace(cells=USUAL_ROOM.cells):
        for slice_size in sizes:
            if fits(slice_size, room):
                return slice_size
    for load in loads_at(1):
        _require_transaction(load)
    return 1


def _require_transaction(load: Load) -> None:
    for name, own, most in ("gas", load.gas, MOST_ROOM.gas), ("bytes", load.size, MOST_ROOM.size):
        if own > most:
            raise InvalidNetwork(
                f"even in slices of one input, a proof would take about {own:,} {name}, and a "
                f"transaction holds {most:,}: use a larger set-up, or a smaller model or batch"
            )
