"""The record of an account's signed transactions, which are on disk before a node sees them."""

import hashlib
from dataclasses import asdict, dataclass, field
from typing import Any

from covey.client.base.state import StateFolder


@dataclass
class Entry:
    """One action. All its signed forms share a nonce, so the chain can take only one of them."""

    key: str
    fields: dict[str, Any]
    first_block: int
    hashes: list[str] = field(default_factory=list)
    raw: str = ""

    @property
    def nonce(self) -> int:
        return int(self.fields["nonce"])


class Journal:
    """An account's signed transactions by key, in its state folder if it has one."""

    def __init__(self, state: StateFolder | None, folder: str) -> None:
        self._state, self._folder = state, folder
        self._entries: dict[str, Entry] = {}
        if state is not None:
            for name in state.names(folder):
                entry = Entry(**state.read_json(f"{folder}/{name}"))
                self._entries[entry.key] = entry

    def get(self, key: str) -> Entry | None:
        return self._entries.get(key)

    def from_nonce(self, nonce: int) -> list[Entry]:
        later = (entry for entry in self._entries.values() if entry.nonce >= nonce)
        return sorted(later, key=lambda entry: entry.nonce)

    def save(self, entry: Entry) -> None:
        if self._state is not None:
            self._state.write_json(self._name(entry), asdict(entry))
        self._entries[entry.key] = entry

    def forget(self, entry: Entry) -> None:
        if self._state is not None:
            self._state.remove(self._name(entry))
        del self._entries[entry.key]

    def _name(self, entry: Entry) -> str:
        return f"{self._folder}/{hashlib.sha256(entry.key.encode()).hexdigest()[:32]}.json"
