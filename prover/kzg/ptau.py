"""Reads the powers of tau from a snarkjs .ptau file, seeking past everything else.

The file is a list of numbered sections. Coordinates are little-endian, in Montgomery form.
"""

import os
import struct
from io import BufferedReader
from pathlib import Path
from typing import Any, NamedTuple

from covey.prover.bn254.curve import POINT_BYTES
from covey.prover.bn254.field import P, is_reduced, to_ints
from covey.prover.bn254.g2 import G2_BYTES, encode_g2
from covey.prover.bn254.pairing import G2_GENERATOR
from covey.prover.bn254.points import Points, empty_points
from covey.prover.kzg.check import check_powers
from covey.prover.kzg.srs import InvalidSetup, Srs, naming_file, size_of_power

PTAU_MAGIC = b"ptau"
DEFAULT_POWER = 18

_VERSION = 1
_MAX_SECTIONS = 64
_HEADER, _TAU_G1, _TAU_G2 = 1, 2, 3


class _Extent(NamedTuple):
    start: int
    length: int


def read_ptau(path: Path | str, power: int | None = None) -> Srs:
    """The first 2^power powers, checked. By default all that it has, up to 2^DEFAULT_POWER."""
    wanted = size_of_power(DEFAULT_POWER if power is None else power)
    with naming_file(path), Path(path).open("rb") as file:
        sections = _find_sections(file)
        file.seek(sections[_HEADER].start)
        if _unpack(file, "<I32s") != (32, P.to_bytes(32, "little")):
            raise InvalidSetup("it is for another curve than BN254 (bn128)")
        available = sections[_TAU_G1].length // POINT_BYTES
        if power is not None and available < wanted:
            raise InvalidSetup(
                f"it has {available:,} powers of tau, and power {power} needs {wanted:,}"
            )
        if sections[_TAU_G2].length < 2 * G2_BYTES:
            raise InvalidSetup("it has no tau in G2")
        file.seek(sections[_TAU_G2].start)
        generator, tau_g2 = _read_g2(file), _read_g2(file)
        if generator != G2_GENERATOR:
            raise InvalidSetup("its powers in G2 do not start with the generator")
        file.seek(sections[_TAU_G1].start)
        srs = Srs(read_points(file, min(available, wanted)), tau_g2)
        check_powers(srs)
    return srs


def read_points(file: BufferedReader, count: int) -> Points:
    """Rows of 64 bytes as they lie in the file, not yet checked."""
    points = empty_points(count)
    if file.readinto(points.ravel().data) != points.nbytes:
        raise InvalidSetup("it is cut short")
    return points


def _find_sections(file: BufferedReader) -> dict[int, _Extent]:
    """Locate the three sections that matter. The start of a download is enough for that."""
    if file.read(len(PTAU_MAGIC)) != PTAU_MAGIC:
        raise InvalidSetup("it is not a .ptau file")
    version, count = _unpack(file, "<II")
    if version != _VERSION:
        raise InvalidSetup(f"it has .ptau version {version}, and Covey reads version {_VERSION}")
    sections: dict[int, _Extent] = {}
    position, end = file.tell(), os.fstat(file.fileno()).st_size
    for _ in range(min(count, _MAX_SECTIONS)):
        file.seek(min(position, end))
        kind, length = _unpack(file, "<IQ")
        sections.setdefault(kind, _Extent(file.tell(), length))
        if sections.keys() >= {_HEADER, _TAU_G1, _TAU_G2}:
            return sections
        position = file.tell() + length
    raise InvalidSetup("it lacks its header, or its powers in G1 or G2")


def _unpack(file: BufferedReader, layout: str) -> tuple[Any, ...]:
    try:
        return struct.unpack(layout, file.read(struct.calcsize(layout)))
    except struct.error:
        raise InvalidSetup("it is cut short") from None


def _read_g2(file: BufferedReader) -> bytes:
    coordinates = read_points(file, G2_BYTES // POINT_BYTES)
    if not is_reduced(coordinates, P).all():
        raise InvalidSetup("a coordinate in G2 is not below the field's modulus")
    x0, x1, y0, y1 = to_ints(coordinates, P)
    return encode_g2(((x0, x1), (y0, y1)))
