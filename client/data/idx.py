"""IDX, the format of MNIST and its relatives, plain or gzipped."""

import gzip
import re
import struct
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.client.data.arrays import from_arrays
from covey.client.data.examples import DEFLATE_RATIO, DataError, RawData, announced_bytes
from covey.prover.tallies.task import TaskKind

_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_NAME = re.compile(r".*(idx\d?|ubyte)(\.gz)?", re.IGNORECASE)
_PIECE_BYTES = 1 << 20


def is_idx(path: Path) -> bool:
    return _NAME.fullmatch(path.name) is not None and path.is_file()


def read_idx(images: Path, labels: Path | None = None, kind: TaskKind | None = None) -> RawData:
    """Read IDX images. The labels default to the file beside them that MNIST's naming gives."""
    labels = labels or _labels_beside(images)
    found = None if labels is None else _read_array(labels)
    return from_arrays(_read_array(images), found, kind or TaskKind.CLASS, str(images))


def idx_images(folder: Path) -> tuple[Path | None, Path | None]:
    """A folder's training images and test images."""
    files = [path for path in sorted(folder.iterdir()) if is_idx(path) and "images" in path.name]
    # Unpacking often leaves the archive beside the file.
    files = [path for path in files if path.suffix != ".gz" or path.with_suffix("") not in files]
    test = [path for path in files if re.search("t10k|test", path.name)]
    training = [path for path in files if path not in test]
    if len(training) > 1 or len(test) > 1:
        raise DataError(f"{folder} holds more than one set of IDX images; name the file")
    return next(iter(training), None), next(iter(test), None)


def _labels_beside(images: Path) -> Path | None:
    name = re.sub(r"idx\d", "idx1", images.name.replace("images", "labels")).removesuffix(".gz")
    candidates = [images.with_name(name), images.with_name(f"{name}.gz")]
    return next((path for path in candidates if "labels" in name and path.is_file()), None)


def _read_array(path: Path) -> NDArray[Any]:
    is_packed = path.suffix.lower() == ".gz"
    room = path.stat().st_size * (DEFLATE_RATIO if is_packed else 1)
    try:
        with gzip.open(path) if is_packed else path.open("rb") as file:
            zero, kind, dimensions = struct.unpack(">HBB", file.read(4))
            if zero or kind not in _TYPES or not 1 <= dimensions <= 4:
                raise DataError(f"{path} is not an IDX file")
            shape = struct.unpack(f">{dimensions}I", file.read(4 * dimensions))
            dtype = np.dtype(_TYPES[kind])
            size = announced_bytes(shape, dtype, room, path)
            values = np.empty(size, np.uint8)
            # Piece by piece, since gzip copies all that it is asked for at once.
            pieces = np.split(values, range(_PIECE_BYTES, size, _PIECE_BYTES))
            is_whole = all(file.readinto(piece.data) == len(piece) for piece in pieces)
            if not is_whole or file.read(1):
                raise DataError(
                    f"{path} does not hold the {size:,} bytes that its header announces"
                )
    except (struct.error, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise DataError(f"{path} is damaged or cut short: {error}") from error
    return values.view(dtype).reshape(shape).astype(dtype.newbyteorder("="), copy=False)
