"""A digest of what a data file holds besides the values that a model reads from it.

The prover's schema picks the columns and resizes the images, so a proof must bind the rest too.
"""

import hashlib
import json
from collections.abc import Collection
from pathlib import Path

import numpy as np

from covey.client.data.examples import DataError, RawData
from covey.client.data.idx import idx_images
from covey.client.data.names import category_key, column_key


def unread_digest(path: Path, raw: RawData, expected: Collection[str], labels: list[str]) -> bytes:
    """Hash what `raw` leaves out, if anything. `expected` are the names that found the header."""
    if raw.features is not None:
        return _of_table(path, expected, raw.features, labels)
    if path.is_dir() and not any(idx_images(path)):
        from covey.client.data.images import image_files  # Pillow is slow to import

        digests = (hashlib.sha256(file.read_bytes()).digest() for file in image_files(path))
        return hashlib.sha256(b"".join(digests)).digest()
    return b""


def cells_digest(raw: RawData) -> bytes:
    """Hash a table's cells. Its inputs do not tell one unknown category from another."""
    keys = [list(map(category_key, content.categories)) for content in raw.contents]
    cells = np.where(np.isnan(raw.values), np.inf, raw.values + 0).astype("<f8")
    return hashlib.sha256(json.dumps(keys).encode() + cells.tobytes()).digest()


def _of_table(
    path: Path, expected: Collection[str], features: Collection[str], labels: list[str]
) -> bytes:
    """The lines above the header, and the other columns in the order of their names.

    A header that only the prover's names find may be a record. Such a file is hashed whole, and so
    is a Parquet file or a workbook.
    """
    from covey.client.data.sheet import open_sheet

    if path.suffix.lower() in (".parquet", ".xlsx"):
        return b"whole" + hashlib.sha256(path.read_bytes()).digest()
    sheet, keys = open_sheet(path, expected), set(map(column_key, [*features, *labels]))
    try:
        is_plain = open_sheet(path, labels).header_line == sheet.header_line
    except DataError:
        is_plain = False
    if not is_plain:
        return b"whole" + hashlib.sha256(sheet.text).digest()
    others = sorted(
        (column_key(name), place)
        for place, name in enumerate(sheet.header)
        if column_key(name) not in keys
    )
    above = sheet.text.splitlines()[: sheet.header_line - 1]
    if not others and not above:
        return b""
    digest = hashlib.sha256(json.dumps([line.hex() for line in above]).encode())
    digest.update(json.dumps([name for name, _ in others]).encode())
    for _, cells in sheet.rows():
        digest.update(json.dumps([cells[place].strip() for _, place in others]).encode())
    return digest.digest()
