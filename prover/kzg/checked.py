"""What this user's machine knows of set-ups: which it has checked, and which it contributed to."""

import os
import stat
from contextlib import suppress
from pathlib import Path

import platformdirs

_CHECKED, _CONTRIBUTED = "checked-setups", "contributions"


def was_checked(digest: str) -> bool:
    return _holds(_CHECKED, digest)


def remember_checked(digest: str) -> None:
    """Without a writable cache the check is simply made again next time."""
    _remember(_CHECKED, digest)


def is_own_receipt(receipt: bytes) -> bool:
    return _holds(_CONTRIBUTED, receipt.hex())


def remember_receipt(receipt: bytes) -> None:
    _remember(_CONTRIBUTED, receipt.hex())


def _holds(kind: str, name: str) -> bool:
    """A folder that another user could write to is not believed."""
    with suppress(OSError):
        folder = _folder(kind).stat()
        private = folder.st_uid == os.getuid() and not folder.st_mode & (
            stat.S_IWGRP | stat.S_IWOTH
        )
        return private and (_folder(kind) / name).is_file()
    return False


def _remember(kind: str, name: str) -> None:
    with suppress(OSError):
        _folder(kind).mkdir(mode=0o700, parents=True, exist_ok=True)
        (_folder(kind) / name).touch()


def _folder(kind: str) -> Path:
    return platformdirs.user_cache_path("covey") / kind
