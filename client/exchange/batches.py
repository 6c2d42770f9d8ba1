"""What the organizer keeps on disk: each round's batch, and whether it has left this machine."""

import secrets
from dataclasses import dataclass

from covey.client.base.state import StateFolder
from covey.prover.constraints.builder import Bytes

_SALT_BYTES = 32


@dataclass(frozen=True, repr=False)
class SealedBatch:
    batch_salt: bytes
    label_salt: bytes
    labels: bytes
    inputs: bytes


class Batches:
    """`size` is the number of inputs in each."""

    def __init__(self, state: StateFolder, size: int) -> None:
        self._state, self._size = state, size

    def get(self, number: int) -> SealedBatch | None:
        stored = self._state.read(f"rounds/{number}/batch")
        if stored is None:
            return None
        salts, rest = stored[: 2 * _SALT_BYTES], stored[2 * _SALT_BYTES :]
        labels, inputs = rest[: self._size], rest[self._size :]
        return SealedBatch(salts[:_SALT_BYTES], salts[_SALT_BYTES:], labels, inputs)

    def keep(self, number: int, inputs: Bytes, labels: Bytes) -> None:
        """With fresh salts. A round's first batch stands, since its seals may be on chain."""
        salts = secrets.token_bytes(2 * _SALT_BYTES)
        content = salts + labels.tobytes() + inputs.tobytes()
        self._state.once(f"rounds/{number}/batch", lambda: content)

    def was_sent(self, number: int) -> bool:
        return self._state.read(f"rounds/{number}/sent") is not None

    def mark_sent(self, number: int) -> None:
        self._state.write(f"rounds/{number}/sent", b"")
