"""The closing proof: the final model's metrics on the examples that a site sealed when it joined.

The contract cannot quantise a model, or compile a circuit. So every member derives the same
commitment from the accepted weights, and deployment fixes a circuit for each size of seal.
"""

import hashlib
from dataclasses import dataclass
from itertools import takewhile
from typing import Annotated, Self

import numpy as np
import safetensors.numpy
from pydantic import FailFast, Field

from covey.client.base.state import StateFolder
from covey.client.data.examples import Examples
from covey.client.data.schema import Schema
from covey.client.federation.architecture import (
    StoredArchitecture,
    as_committed,
    input_encoding,
    without_scales,
)
from covey.client.project.relay_settings import SEALED_SIZES
from covey.prover import domains
from covey.prover.bn254.curve import SCALAR_BYTES
from covey.prover.bn254.field import R
from covey.prover.circuit.circuit import Circuit
from covey.prover.circuit.compile import (
    MAX_COLUMN_POWER,
    MIN_COLUMN_POWER,
    cell_count,
    compile_circuit,
)
from covey.prover.circuit.cost import choose_column_power, estimate_gas
from covey.prover.kzg.srs import Srs
from covey.prover.layers.base import SIGNED_ZERO_POINT, InvalidNetwork
from covey.prover.layers.functions import Floats
from covey.prover.layers.input import Input
from covey.prover.limits import MAX_TRANSACTION_GAS
from covey.prover.network.architecture import Architecture
from covey.prover.network.encoding import as_planes
from covey.prover.network.float_model import FloatModel
from covey.prover.network.outputs import NO_SIGNATURE
from covey.prover.network.quantise import calibrated_ranges, quantise_within
from covey.prover.network.weights import weight_columns
from covey.prover.proof.commitments import ModelOpening, commit_model
from covey.prover.proof.data import DataOpening, commit_data
from covey.prover.tallies.probes import draw_probes
from covey.prover.tallies.scorecard import Scorecard
from covey.prover.tallies.task import Task, TaskKind

_SEAL = "seal"
_MOST_CELLS = 1 << 26  # a member proves this many in about a gigabyte
_MOST_GAS = MAX_TRANSACTION_GAS // 2  # the proof is also logged, and must fit a node's 128 KiB
# Noise in patches of these widths stands in for records. The headroom covers what it misses.
_PATCH_WIDTHS, _NOISE_INPUTS, _NOISE_REACH, _HEADROOM = (1, 2, 4, 8), 64, 3.5, 2


class ClosingTerms(StoredArchitecture):
    """What the closing proofs are about. A seal holds one of `sizes` examples."""

    task: TaskKind
    task_size: int
    column_power: int = Field(ge=MIN_COLUMN_POWER, le=MAX_COLUMN_POWER)
    sizes: Annotated[tuple[int, ...], FailFast(), Field(max_length=len(SEALED_SIZES))]

    @classmethod
    def fitting(cls, architecture: Architecture, task: Task, srs_size: int) -> Self:
        """The terms with every size that can be proved with such a set-up. Raises if none can."""
        task.check_outputs(architecture.shapes[-1][0])
        bare, card = without_scales(architecture), Scorecard(task, task.metrics, sealed=True)
        least, *larger = SEALED_SIZES

        def fits_memory(size: int) -> bool:
            return cell_count(bare, size, NO_SIGNATURE, card) <= _MOST_CELLS

        def fits_gas(size: int) -> bool:
            circuit = compile_circuit(bare, size, power, NO_SIGNATURE, card)
            return circuit.srs_size <= srs_size and estimate_gas(circuit) <= _MOST_GAS

        held = [least, *takewhile(fits_memory, larger)]
        power = choose_column_power(bare, held[-1], NO_SIGNATURE, srs_size, card)
        if not (sizes := tuple(takewhile(fits_gas, held))):
            raise InvalidNetwork(
                f"with this set-up, a proof on {least} examples would take too much gas"
            )
        return cls(
            architecture=bare, task=task.kind, task_size=task.size, column_power=power, sizes=sizes
        )

    @property
    def card(self) -> Scorecard:
        task = Task(self.task, self.task_size)
        task.check_outputs(self.architecture.shapes[-1][0])
        return Scorecard(task, task.metrics, sealed=True)

    def circuit(self, examples: int) -> Circuit:
        return compile_circuit(
            self.architecture, examples, self.column_power, NO_SIGNATURE, self.card
        )


@dataclass(frozen=True)
class Closing:
    """Makes one member's two commitments. `salt` is the manifest's, which only members know."""

    terms: ClosingTerms
    schema: Schema
    salt: str
    srs: Srs

    @property
    def encoding(self) -> Input:
        return input_encoding(self.terms.architecture, self.schema)

    def seal(self, state: StateFolder, examples: Examples) -> DataOpening:
        """Commit to the examples, and keep them: the data's file may change before the end."""

        def sealed() -> bytes:
            inputs, task = self.encoding.encode(examples.x), self.terms.card.task
            opening = commit_data(self.srs, task, inputs, examples.y, self.terms.column_power)
            secret = b"".join(blinder.to_bytes(SCALAR_BYTES) for blinder in opening.blinders)
            blinders = np.frombuffer(secret, np.uint8).reshape(-1, SCALAR_BYTES)
            return safetensors.numpy.save(
                {"inputs": opening.inputs, "labels": opening.labels, "blinders": blinders}
            )

        return self._open(state.once(_SEAL, sealed))

    def kept_seal(self, state: StateFolder) -> DataOpening | None:
        return None if (stored := state.read(_SEAL)) is None else self._open(stored)

    def commit(self, model: FloatModel, digest: bytes) -> ModelOpening:
        """The commitment that every member makes of the weights whose file has this hash."""
        ranges = [_HEADROOM * peak for peak in calibrated_ranges(model, _noise(self.schema))]
        integers, power = as_committed(quantise_within(model, ranges)), self.terms.column_power
        seed = domains.FINAL_MODEL_BLINDER + self.salt.encode() + digest
        blinders = [
            int.from_bytes(hashlib.sha512(seed + column.to_bytes(4)).digest()) % R
            for column in range(weight_columns(integers.architecture, power))
        ]
        return commit_model(self.srs, integers, power, blinders)

    def _open(self, stored: bytes) -> DataOpening:
        kept, terms = safetensors.numpy.load(stored), self.terms
        blinders = [int.from_bytes(row.tobytes()) for row in kept["blinders"]]
        inputs, labels = kept["inputs"], kept["labels"]
        return commit_data(
            self.srs, terms.card.task, inputs, labels, terms.column_power, None, blinders
        )


def _noise(schema: Schema) -> Floats:
    """Inputs to calibrate on that are nobody's records, and the same for every member."""
    form = Input(shape=as_planes(schema.shape), zero_point=SIGNED_ZERO_POINT)
    rows, columns = np.indices(form.shape[1:])
    levels = np.concatenate(
        [
            draw_probes(bytes([width]), form, _NOISE_INPUTS)[..., rows // width, columns // width]
            for width in _PATCH_WIDTHS
        ]
    )
    values = (levels.reshape(len(levels), -1) / 127.5 - 1) * _NOISE_REACH
    return np.asarray(values.clip(schema.low, schema.high), np.float32)
