"""What this user's machine knows of set-ups: which it has checked, and which it contributed to."""

import os
import stat
from contextlib import suppress
from pathlib import Path

import platformdirs

_OTHERS_WRITE = stat.S_IWGRP | stat.S_IWOTH


class Marks:
    """A set of names, as empty files in this user's cache. Without a writable cache it is empty."""

    def __init__(self, folder_name: str) -> None:
        self._folder_name = folder_name

    def __contains__(self, name: str) -> bool:
        with suppress(OSError):
            folder = self._folder().stat()
            # A folder that another user could write to is not believed.
            is_shared = folder.st_uid != os.getuid() or folder.st_mode & _OTHERS_WRITE
            return not is_shared and (self._folder() / name).is_file()
        return False

    def add(self, name: str) -> None:
        with suppress(OSError):
            self._folder().mkdir(mode=0o700, parents=True, exist_ok=True)
            (self._folder() / name).touch()

    def _folder(self) -> Path:
        return platformdirs.user_cache_path("covey") / self._folder_name


CHECKED_DIGESTS, OWN_RECEIPTS = Marks("checked-setups"), Marks("contributions")
