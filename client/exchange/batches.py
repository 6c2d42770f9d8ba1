"""What the organizer keeps on disk: each round's batch, and whether it has left this machine."""

import secrets

from covey.client.base.state import StateFolder, StateRecord
from covey.prover.constraints.builder import Bytes

_SALT_BYTES = 32


class SealedBatch(StateRecord):
    batch_salt: bytes
    label_salt: bytes
    labels: bytes
    inputs: bytes


class Batches:
    def __init__(self, state: StateFolder) -> None:
        self._state = state

    def get(self, number: int) -> SealedBatch | None:
        stored = self._state.read(f"rounds/{number}/batch")
        return None if stored is None else SealedBatch.decode(stored)[0]

    def keep(self, number: int, inputs: Bytes, labels: Bytes) -> None:
        """Store a batch with fresh salts. A round's first stands: its seals may be on chain."""
        sealed = SealedBatch(
            batch_salt=secrets.token_bytes(_SALT_BYTES),
            label_salt=secrets.token_bytes(_SALT_BYTES),
            labels=labels.astype("u1").tobytes(),
            inputs=inputs.tobytes(),
        )
        self._state.once(f"rounds/{number}/batch", sealed.encode)

    def was_sent(self, number: int) -> bool:
        return self._state.read(f"rounds/{number}/sent") is not None

    def mark_sent(self, number: int) -> None:
        self._state.write(f"rounds/{number}/sent", b"")
