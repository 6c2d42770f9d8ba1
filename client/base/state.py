"""The folder in which a process keeps what it must not lose or repeat after a crash."""

import hashlib
import json
import shutil
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import filelock
from pydantic import ConfigDict, ValidationError

from covey.client.base.settings import StrictModel, explain
from covey.prover import formats
from covey.prover.errors import CoveyError
from covey.prover.files import UNFINISHED, make_folder, sync_folder, write_private

_MARKER = "covey-state.json"
_LOCK = ".lock"
# Other programs read weights, the chain's ledger only grows, and every version reads the marker.
_WITHOUT_CHECKSUM = (".safetensors", ".jsonl", _MARKER)


class StateError(CoveyError):
    """A state folder that cannot be used."""


class StateRecord(StrictModel):
    """The schema of a state file: a line of JSON with bytes in hex, then any bulky attachment."""

    model_config = ConfigDict(ser_json_bytes="hex", val_json_bytes="hex")

    def __repr__(self) -> str:
        """Leave the fields out, since they may be secret."""
        return type(self).__name__

    __str__ = __repr__

    def encode(self, attachment: bytes = b"") -> bytes:
        return self.model_dump_json().encode() + b"\n" + attachment

    @classmethod
    def decode(cls, content: bytes) -> tuple[Self, bytes]:
        line, _, attachment = content.partition(b"\n")
        try:
            return cls.model_validate_json(line), attachment
        except ValidationError as error:
            raise StateError(explain(error, f"the state folder's {cls.__name__}")) from None


def _checksum_line(content: bytes) -> bytes:
    """A file's last line, which shows damage to a key or salt. PEM readers pass over it."""
    return f"\nsha256 {hashlib.sha256(content).hexdigest()}\n".encode()


class StateReader:
    """A state folder that is only read, since its process may be running."""

    def __init__(self, path: Path, form: formats.Format = formats.STATE_FOLDER) -> None:
        self.path = Path(path)
        if (marker := self.read_json(_MARKER)) is not None:
            version = marker.get("version") if isinstance(marker, dict) else None
            form.check(version, StateError, f"the {form.name} {self.path}")

    def read(self, name: str) -> bytes | None:
        try:
            stored = self._locate(name).read_bytes()
        except FileNotFoundError:
            return None
        if name.endswith(_WITHOUT_CHECKSUM):
            return stored
        content = stored[: -len(_checksum_line(b""))]
        if stored[len(content) :] != _checksum_line(content):
            raise StateError(f"{self._locate(name)} is damaged: it does not match its checksum")
        return content

    def read_json(self, name: str) -> Any:
        content = self.read(name)
        try:
            return None if content is None else json.loads(content)
        except ValueError as error:
            raise StateError(f"{self._locate(name)} is damaged: {error}") from error

    def names(self, folder: str) -> list[str]:
        """What `folder` holds, sorted, without the folder's own name."""
        return sorted(entry.name for entry in self._locate(folder).glob("[!.]*"))

    def _locate(self, name: str) -> Path:
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise StateError(f"{name!r} lies outside the state folder")
        return self.path / name


class StateFolder(StateReader):
    """Named files, private to their owner and held by one process from creation until `close`."""

    def __init__(self, path: Path, form: formats.Format = formats.STATE_FOLDER) -> None:
        make_folder(Path(path))
        super().__init__(path, form)
        if self.names(".") and self.read_json(_MARKER) is None:
            raise StateError(f"{self.path} holds other files; give a new or empty state folder")
        self._making: dict[str, threading.Lock] = {}
        self._lock = filelock.FileLock(self.path / _LOCK, mode=0o600, thread_local=False)
        try:
            self._lock.acquire(blocking=False)
        except filelock.Timeout:
            raise StateError(f"another process is using the state folder {self.path}") from None
        self.path.chmod(0o700)
        for leftover in self.path.rglob(f"{UNFINISHED}*"):
            leftover.unlink()
        self.once(_MARKER, lambda: json.dumps({"version": form.version}).encode())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._lock.release()

    def write(self, name: str, content: bytes) -> None:
        checksum = b"" if name.endswith(_WITHOUT_CHECKSUM) else _checksum_line(content)
        write_private(self._locate(name), content + checksum)

    def write_json(self, name: str, value: object) -> None:
        self.write(name, json.dumps(value).encode())

    def once(self, name: str, make: Callable[[], bytes]) -> bytes:
        """Read the file, or else write what `make` gives. It is on disk before anyone uses it."""
        with self._making.setdefault(name, threading.Lock()):
            content = self.read(name)
            if content is None:
                content = make()
                self.write(name, content)
            return content

    def remove(self, name: str) -> None:
        """Remove a file, or a folder with all that it holds."""
        path = self._locate(name)
        if path.exists():
            (shutil.rmtree if path.is_dir() else Path.unlink)(path)
            sync_folder(path.parent)
