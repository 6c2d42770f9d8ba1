"""The set-up file: a header, the contributions, then the powers as they lie in memory.

Nothing leaves this module unchecked. docs/setup.md has the layout.
"""

import hashlib
import os
import struct
from io import BufferedReader
from pathlib import Path

from covey.prover import domains, formats
from covey.prover.bn254.curve import POINT_BYTES, InvalidPoint, decode_point, encode_point
from covey.prover.bn254.g2 import G2_BYTES
from covey.prover.bn254.points import empty_points
from covey.prover.files import write_public
from covey.prover.kzg.ceremony import CONTRIBUTION_BYTES, MAX_CONTRIBUTIONS, Ceremony, Contribution
from covey.prover.kzg.checked import CHECKED_DIGESTS
from covey.prover.kzg.ptau import PTAU_MAGIC, read_points
from covey.prover.kzg.srs import MAX_POWER, InvalidSetup, Srs, naming_file

_MAGIC = b"COVEYSRS"
_HEADER = struct.Struct(f"<8sIII{G2_BYTES}s{POINT_BYTES}s")


def load_srs(path: Path | str, size: int | None = None) -> Srs:
    """The file's first `size` powers, or all. The whole file is checked before its first use."""
    srs = load_ceremony(path).srs
    if size is None or size == srs.size:
        return srs
    powers = empty_points(size)
    powers[:] = srs.span(0, size)
    return Srs(powers, srs.tau_g2)


def load_ceremony(path: Path | str, *, check_again: bool = False) -> Ceremony:
    with naming_file(path):
        with Path(path).open("rb") as file:
            ceremony = _read(file)
        # The digest is of what was read, so the file cannot change between check and use.
        digest = _digest(ceremony)
        if check_again or digest not in CHECKED_DIGESTS:
            ceremony.check()
            CHECKED_DIGESTS.add(digest)
    return ceremony


def save_srs(srs: Srs, path: Path | str) -> None:
    """Write powers that have no recorded history."""
    save_ceremony(Ceremony.adopt(srs), path)


def save_ceremony(ceremony: Ceremony, path: Path | str) -> None:
    write_public(Path(path), _parts(ceremony))


def _parts(ceremony: Ceremony) -> list[bytes | memoryview]:
    srs, contributions = ceremony.srs, ceremony.contributions
    origin = encode_point(ceremony.origin)
    version = formats.SETUP.version
    header = _HEADER.pack(_MAGIC, version, srs.size, len(contributions), srs.tau_g2, origin)
    return [header, *(each.encode() for each in contributions), srs.powers.ravel().data]


def _digest(ceremony: Ceremony) -> str:
    digest = hashlib.sha256(domains.CHECKED_SETUP)
    for part in _parts(ceremony):
        digest.update(part)
    return digest.hexdigest()


def _read(file: BufferedReader) -> Ceremony:
    header = file.read(_HEADER.size)
    if header.startswith(PTAU_MAGIC):
        raise InvalidSetup("it is a .ptau file: convert it with `covey setup import`")
    if not header.startswith(_MAGIC):
        raise InvalidSetup("it is not a Covey set-up file")
    _, version, size, count, tau_g2, origin = _HEADER.unpack(header.ljust(_HEADER.size, b"\0"))
    formats.SETUP.check(version, InvalidSetup, "it")
    if size > 1 << MAX_POWER or count > MAX_CONTRIBUTIONS:
        raise InvalidSetup(
            f"it has more than 2^{MAX_POWER} powers or {MAX_CONTRIBUTIONS:,} contributions"
        )
    length = _HEADER.size + count * CONTRIBUTION_BYTES + size * POINT_BYTES
    if (found := os.fstat(file.fileno()).st_size) != length:
        raise InvalidSetup(f"it is damaged or cut short: it has {found:,} bytes, not {length:,}")
    try:
        first_tau = decode_point(origin)
        entries = (file.read(CONTRIBUTION_BYTES) for _ in range(count))
        contributions = tuple(map(Contribution.decode, entries))
    except InvalidPoint as error:
        raise InvalidSetup(f"its history is damaged: {error}") from None
    return Ceremony(Srs(read_points(file, size), tau_g2), first_tau, contributions)
