"""Writing a file so that, after a crash, it is either whole or as it was before."""

import os
import secrets
from collections.abc import Iterable
from functools import partial
from pathlib import Path

UNFINISHED = ".unfinished-"  # how the name of a file starts while it is being written
_OWNER, _EVERYONE = 0o700, 0o777


def write_private(path: Path, *parts: bytes | memoryview, replace: bool = True) -> None:
    """Write a file for its owner alone. Without `replace`, one that exists is an error."""
    _write(path, parts, _OWNER, replace)


def write_public(path: Path, parts: Iterable[bytes | memoryview]) -> None:
    """Write a file for whomever the user's umask allows."""
    _write(path, parts, _EVERYONE, replace=True)


def make_folder(folder: Path, mode: int = _OWNER) -> None:
    """Make a folder and its missing parents, all with this mode, so as to outlast a power cut."""
    if not folder.is_dir():
        make_folder(folder.parent, mode)
        folder.mkdir(mode, exist_ok=True)
        sync_folder(folder.parent)


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _write(path: Path, parts: Iterable[bytes | memoryview], mode: int, replace: bool) -> None:
    make_folder(path.parent, mode)
    unfinished = path.with_name(UNFINISHED + secrets.token_hex(8))
    try:
        with open(unfinished, "xb", opener=partial(os.open, mode=mode & 0o666)) as file:
            file.writelines(parts)
            file.flush()
            os.fsync(file.fileno())
        (os.replace if replace else os.link)(unfinished, path)
    except OSError as error:  # it would name the unfinished file, or none
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        unfinished.unlink(missing_ok=True)
    sync_folder(path.parent)
