"""Remembers, by their content's digest, the set-up files that this user has already checked."""

import os
import stat
from contextlib import suppress
from pathlib import Path

import platformdirs


def was_checked(digest: str) -> bool:
    """A folder that another user could write to is not believed."""
    with suppress(OSError):
        folder = _folder().stat()
        private = folder.st_uid == os.getuid() and not folder.st_mode & (
            stat.S_IWGRP | stat.S_IWOTH
        )
        return private and (_folder() / digest).is_file()
    return False


def remember_checked(digest: str) -> None:
    """Without a writable cache the check is simply made again next time."""
    with suppress(OSError):
        _folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        (_folder() / digest).touch()


def _folder() -> Path:
    return platformdirs.user_cache_path("covey") / "checked-setups"
