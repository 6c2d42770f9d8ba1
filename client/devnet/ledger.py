"""What a persistent chain keeps: each block's inputs and hash, on disk before anyone sees it.

An engine's own storage does not survive a kill: anvil saves on a timer. But the same inputs give
the same blocks, hashes and logs included, so replaying this file restores the chain.
"""

import json
import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass

from covey.client.base.state import StateError, StateFolder

_NAME = "blocks.jsonl"


@dataclass(frozen=True)
class KeptBlock:
    hash: str
    timestamp: int
    transaction: str | None


class Ledger:
    def __init__(self, state: StateFolder) -> None:
        self._path = state.path / _NAME
        if not self._path.exists():
            state.write(_NAME, b"")

    def read(self) -> Iterator[KeptBlock]:
        """Every whole line. A line that a crash cut short was never shown, and is cut off."""
        with self._path.open("r+b") as file:
            for number, line in enumerate(file, 1):
                if not line.endswith(b"\n"):
                    file.truncate(file.tell() - len(line))
                    return
                try:
                    yield KeptBlock(**json.loads(line))
                except (ValueError, TypeError) as error:
                    raise StateError(f"line {number} of {self._path} is damaged") from error

    def append(self, block: KeptBlock) -> None:
        with self._path.open("ab") as file:
            file.write(json.dumps(asdict(block)).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())
