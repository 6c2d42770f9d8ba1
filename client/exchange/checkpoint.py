"""What a party keeps on disk, so that a restart goes on exactly where it stopped."""

import struct
from enum import IntEnum
from pathlib import Path

import numpy as np
import safetensors.numpy

from covey.client.base.state import StateFolder
from covey.client.exchange.plan import Plan
from covey.client.training.learner import Learner
from covey.client.training.weights import dump_weights
from covey.prover.bn254.curve import SCALAR_BYTES
from covey.prover.kzg.srs import Srs
from covey.prover.layers.base import Parameters
from covey.prover.network.model import IntegerModel
from covey.prover.proof.commitments import ModelCommitment, ModelOpening, commit_model

_CHECKPOINT, _OPENING = "checkpoint", "opening"
_HEADER = struct.Struct(">IBI")  # round, save point, neurons taken


class SavePoint(IntEnum):
    COMMITTED = 0
    MERGED = 1


def weights_name(number: int, point: SavePoint) -> str:
    return f"rounds/{number}/{point.name.lower()}.safetensors"


def weights_after(state: Path, number: int) -> Path | None:
    """The party's latest model when round `number` ended, if it had trained by then."""
    names = (
        weights_name(past, point) for past in range(number, 0, -1) for point in reversed(SavePoint)
    )
    return next((state / name for name in names if (state / name).exists()), None)


class Checkpoint:
    """The learner's file is written last, so a save point is either all on disk or done again."""

    def __init__(self, state: StateFolder, learner: Learner) -> None:
        self._state, self._learner = state, learner
        self._position, self.taken = (0, SavePoint.MERGED), 0
        if saved := state.read(_CHECKPOINT):
            number, point, self.taken = _HEADER.unpack_from(saved)
            self._position = (number, SavePoint(point))
            learner.restore(saved[_HEADER.size :])

    def has(self, number: int, point: SavePoint) -> bool:
        return self._position >= (number, point)

    def save_committed(self, number: int, opening: ModelOpening) -> None:
        self._state.write(_OPENING, _encode_opening(opening))
        self._save(number, SavePoint.COMMITTED, 0)

    def save_merged(self, number: int, taken: int) -> None:
        self._save(number, SavePoint.MERGED, taken)

    def _save(self, number: int, point: SavePoint, taken: int) -> None:
        self._state.write(weights_name(number, point), dump_weights(self._learner.module))
        self._state.write(
            _CHECKPOINT, _HEADER.pack(number, point, taken) + self._learner.snapshot()
        )
        self._position, self.taken = (number, point), taken


def _encode_opening(opening: ModelOpening) -> bytes:
    """With the integers themselves: quantising again on other hardware could round otherwise."""
    blinders = b"".join(blinder.to_bytes(SCALAR_BYTES) for blinder in opening.blinders)
    arrays = {
        "blinders": np.frombuffer(blinders, np.uint8).reshape(-1, SCALAR_BYTES),
        "commitment": np.frombuffer(opening.commitment.encode(), np.uint8),
    }
    for node, parameters in opening.model.parameters.items():
        arrays[f"{node}.weights"] = np.ascontiguousarray(parameters.weights)
        arrays[f"{node}.bias"] = np.ascontiguousarray(parameters.bias)
    return bytes(safetensors.numpy.save(arrays))


def stored_opening(state: StateFolder, plan: Plan, srs: Srs) -> ModelOpening:
    """The model that the party committed last."""
    arrays, architecture = safetensors.numpy.load(state.read(_OPENING) or b""), plan.architecture
    public = ModelCommitment.decode(architecture, plan.column_power, arrays["commitment"].tobytes())
    parameters = {
        node: Parameters(arrays[f"{node}.weights"], arrays[f"{node}.bias"])
        for node in architecture.weight_shapes
    }
    model = IntegerModel(architecture, parameters, public.multipliers, public.scales)
    blinders = [int.from_bytes(row.tobytes()) for row in arrays["blinders"]]
    return commit_model(srs, model, plan.column_power, blinders)
