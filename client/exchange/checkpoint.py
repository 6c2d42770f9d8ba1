"""What a party keeps on disk, so that a restart goes on exactly where it stopped."""

import logging
from enum import IntEnum
from pathlib import Path
from typing import Self

from covey.client.base.state import StateError, StateFolder, StateReader, StateRecord
from covey.client.exchange.plan import Plan
from covey.client.training.learner import Learner
from covey.client.training.weights import dump_weights, weights_hash
from covey.prover.kzg.srs import Srs
from covey.prover.proof.commitments import ModelOpening
from covey.prover.proof.stored_model import decode_opening, encode_opening

_CHECKPOINT, _OPENING = "checkpoint", "opening"

logger = logging.getLogger(__name__)


class SavePoint(IntEnum):
    COMMITTED = 0
    MERGED = 1


class CheckpointHeader(StateRecord):
    """How far the party has come. The learner's snapshot is attached."""

    round: int = 0
    point: SavePoint = SavePoint.MERGED
    taken: int = 0  # neurons, in that round


class CommittedWeights(StateRecord):
    """Ties a round's weights file to the commitment that was made of it."""

    weights_hash: bytes
    commitment: bytes

    @classmethod
    def of_round(cls, state: StateReader, number: int) -> Self | None:
        stored = state.read(f"rounds/{number}/commitment")
        return None if stored is None else cls.decode(stored)[0]


def weights_name(number: int, point: SavePoint) -> str:
    return f"rounds/{number}/{point.name.lower()}.safetensors"


def weights_after(state: Path, number: int) -> Path | None:
    """The party's latest model when round `number` ended, if it had trained by then."""
    names = (
        weights_name(past, point) for past in range(number, 0, -1) for point in reversed(SavePoint)
    )
    return next((state / name for name in names if (state / name).exists()), None)


class Checkpoint:
    """Saves and restores the learner. Its file is written last, so a torn save is done again."""

    def __init__(self, state: StateFolder, learner: Learner) -> None:
        self._state, self._learner = state, learner
        self._header = CheckpointHeader()
        if saved := state.read(_CHECKPOINT):
            self._header, snapshot = CheckpointHeader.decode(saved)
            learner.restore(snapshot)

    @property
    def taken(self) -> int:
        return self._header.taken

    def has(self, number: int, point: SavePoint) -> bool:
        return (self._header.round, self._header.point) >= (number, point)

    def require_current(self, committed: int, merged: int, accept_loss: bool) -> None:
        """Refuse a checkpoint that lags the last rounds in which the chain saw this party act."""
        if self.has(committed, SavePoint.COMMITTED) and self.has(merged, SavePoint.MERGED):
            return
        reached = self._header.round
        found = f"a checkpoint that ends within round {reached}" if reached else "no checkpoint"
        loss = f"this party took part in round {committed}, but {self._state.path} has {found}"
        start = f"the model of round {reached}" if reached else "the initial model"
        if not accept_loss:
            raise StateError(f"{loss}: restore it, or give --accept-loss to go on from {start}")
        logger.warning("Going on from %s: %s.", start, loss)

    def save_committed(self, number: int, opening: ModelOpening, stated: bytes) -> None:
        """`stated` is the commitment as it goes on chain."""
        weights = dump_weights(self._learner.module)
        record = CommittedWeights(weights_hash=weights_hash(weights), commitment=stated)
        self._state.write(_OPENING, encode_opening(opening))
        self._state.write(f"rounds/{number}/commitment", record.encode())
        self._save(CheckpointHeader(round=number, point=SavePoint.COMMITTED), weights)

    def save_merged(self, number: int, taken: int) -> None:
        self._save(CheckpointHeader(round=number, taken=taken), dump_weights(self._learner.module))

    def _save(self, header: CheckpointHeader, weights: bytes) -> None:
        self._state.write(weights_name(header.round, header.point), weights)
        self._state.write(_CHECKPOINT, header.encode(self._learner.snapshot()))
        self._header = header


def stored_opening(state: StateFolder, plan: Plan, srs: Srs) -> ModelOpening:
    """The model that the party committed last."""
    return decode_opening(state.read(_OPENING) or b"", plan.architecture, plan.column_power, srs)
