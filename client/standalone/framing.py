"""The layout of proof and opening files: a tag, a version, then fields with their lengths."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from covey.prover.errors import CoveyError
from covey.prover.formats import Format

_HEADER = struct.Struct(">8sI")
_LENGTH = struct.Struct(">Q")

Content = TypeVar("Content", bytes, memoryview)  # a view spares a large file its copies
Chunks = Sequence[bytes | memoryview]


class InvalidFile(CoveyError):
    """A file that is not the proof or the opening that it should be."""


def join(fields: Sequence[bytes]) -> bytes:
    return b"".join(framed([[field] for field in fields]))


def framed(fields: Sequence[Chunks]) -> Chunks:
    """What `join` gives, for fields that come in chunks, without copying those."""
    return [part for field in fields for part in (_LENGTH.pack(sum(map(len, field))), *field)]


def split(data: Content, count: int) -> list[Content]:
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
        return b"".join(self.chunks(version, [[field] for field in fields]))

    def chunks(self, version: int, fields: Sequence[Chunks]) -> Chunks:
        """The file in chunks, for fields that come so."""
        chunks = [_HEADER.pack(self.tag, version), *framed(fields)]
        self._check_size(sum(map(len, chunks)))
        return chunks

    def decode(self, data: Content) -> tuple[int, Content]:
        """The version, and the fields still joined."""
        tag, version = _HEADER.unpack(bytes(data[: _HEADER.size]).ljust(_HEADER.size))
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
