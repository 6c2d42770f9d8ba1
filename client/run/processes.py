"""A member's `covey` command as a child process, which cannot outlive this one."""

import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from covey.client.devnet.process import tethered
from covey.prover.errors import CoveyError

# -P keeps a user's files in the working folder from shadowing installed modules.
COVEY = [sys.executable, "-P", "-m", "covey.client.cli"]
_LINES_SHOWN = 12


class MemberFailed(CoveyError):
    """A member's process ended with an error."""


class MemberProcess:
    def __init__(self, arguments: Sequence[str], environment: Mapping[str, str], log: Path) -> None:
        self.arguments, self.log = list(arguments), log
        self._environment = environment
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        with self.log.open("ab") as log:
            self._process = tethered([*COVEY, *self.arguments], log, self._environment)

    def kill(self) -> None:
        """Kill the process without warning, which every member is built to survive."""
        if self._process is not None:
            with self._process as process:
                process.kill()
            self._process = None

    def is_running(self) -> bool:
        """Whether the process still runs. Raises `MemberFailed` if it has ended with an error."""
        code = 0 if self._process is None else self._process.poll()
        if code:
            last = "\n".join(self.log.read_text(errors="replace").splitlines()[-_LINES_SHOWN:])
            raise MemberFailed(
                f"{self.log.stem} ended with status {code}. From {self.log}:\n{last}"
            )
        return code is None
