"""The features of examples that were encoded before, each under the hash of its example.

Features give away much of a record, so the cache is for its owner alone, as a state folder is.
"""

import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import filelock
import numpy as np
from numpy.typing import NDArray

from covey.client.encoders.encoder import EncoderError
from covey.prover import formats
from covey.prover.errors import one_line
from covey.prover.files import make_folder

_TABLE = "CREATE TABLE IF NOT EXISTS features (key BLOB PRIMARY KEY, row BLOB, checksum INTEGER)"


class FeatureCache:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        database.execute(_TABLE)

    def get(self, key: bytes) -> NDArray[np.float32] | None:
        """The example's features, unless they are absent or damaged."""
        query = "SELECT row, checksum FROM features WHERE key = ?"
        row, checksum = self._database.execute(query, [key]).fetchone() or (None, None)
        if isinstance(row, bytes) and zlib.crc32(key + row) == checksum:
            return np.frombuffer(row, "<f4")
        return None

    def put(self, keys: Sequence[bytes], features: NDArray[np.float32]) -> None:
        rows = zip(keys, (row.tobytes() for row in features.astype("<f4")), strict=True)
        with self._database:
            self._database.executemany(
                "INSERT OR REPLACE INTO features VALUES (?, ?, ?)",
                [(key, row, zlib.crc32(key + row)) for key, row in rows],
            )

    def clear(self) -> None:
        with self._database:
            self._database.execute("DELETE FROM features")


@contextmanager
def open_cache(folder: Path | None, digest: str) -> Iterator[FeatureCache]:
    """One encoder's cache, or without a folder, one that is kept nowhere.

    One process holds it at a time, so that another waits for features and does not repeat them.
    """
    if folder is None:
        with closing(sqlite3.connect(":memory:")) as database:
            yield FeatureCache(database)
        return
    make_folder(folder)
    folder.chmod(0o700)
    path = folder / f"{digest}-{formats.FEATURE_CACHE.version}.sqlite"
    path.touch(0o600)
    try:
        with (
            filelock.FileLock(path.with_suffix(".lock"), mode=0o600),
            closing(sqlite3.connect(path)) as database,
        ):
            yield FeatureCache(database)
    except (sqlite3.Error, UnicodeDecodeError) as error:  # SQLite's message may quote the damage.
        raise EncoderError(
            f"the cache {path} cannot be used: {one_line(error)}. If it is damaged, delete it"
        ) from error
