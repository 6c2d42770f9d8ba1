"""The layout of proof and opening files: a tag, a version, then fields with their lengths."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from covey.prover.errors import CoveyError
from covey.prover.formats import Format

_HEADER = struct.Struct(">8sI")
_LENGTH = struct.Struct(">Q")


class InvalidFile(CoveyError):
    """A file that is not the proof or the opening that it should be."""


def join(fields: Sequence[bytes]) -> bytes:
    return b"".join(_LENGTH.pack(len(field)) + field for field in fields)


def split(data: bytes, count: int) -> list[bytes]:
    fields, at = [], 0
    for _ in range(count):
        start = at + _LENGTH.size
        at = start + int.from_bytes(data[at:start])
        fields.append(data[start:at])
    if at != len(data):
        raise InvalidFile("the file is damaged or cut short")
    return fields


def encode_count(count: int) -> bytes:
    return _LENGTH.pack(count)


def decode_count(field: bytes) -> int:
    if len(field) != _LENGTH.size:
        raise InvalidFile("the file is damaged or cut short")
    return int.from_bytes(field)


@dataclass(frozen=True)
class FileKind:
    format: Format
    tag: bytes
    max_bytes: int

    def encode(self, version: int, fields: Sequence[bytes]) -> bytes:
        data = _HEADER.pack(self.tag, version) + join(fields)
        self._check_size(len(data))
        return data

    def decode(self, data: bytes) -> tuple[int, bytes]:
        """The version, and the fields still joined."""
        tag, version = _HEADER.unpack(data[: _HEADER.size].ljust(_HEADER.size))
        if tag != self.tag:
            raise InvalidFile(f"the file is not a Covey {self.format.name}")
        self._check_size(len(data))
        return self.format.check(version, InvalidFile), data[_HEADER.size :]

    def read(self, path: Path | str) -> bytes:
        self._check_size(Path(path).stat().st_size)
        return Path(path).read_bytes()

    def _check_size(self, size: int) -> None:
        if size > self.max_bytes:
            raise InvalidFile(
                f"the {self.format.name} has {size:,} bytes; it may have at most {self.max_bytes:,}"
            )
