"""Release 0.1.0, taken from the repository's history, to run beside the working tree."""

import shutil
import subprocess
from pathlib import Path

from scripts.toolchain.environment import ROOT

VERSION, _COMMIT = "0.1.0", "138c6e5"
_PACKAGES = "client", "coalition", "prover"


def release_folder() -> Path:
    """The folder that, as PYTHONPATH, makes `covey` the release."""
    folder = ROOT / "build" / f"release-{VERSION}"
    marker = folder / "covey" / "__init__.py"
    if not marker.exists():
        folder.mkdir(parents=True, exist_ok=True)
        archive = folder / "packages.tar"
        git = shutil.which("git") or "git"
        subprocess.run([git, "archive", "-o", archive, _COMMIT, *_PACKAGES], cwd=ROOT, check=True)
        shutil.unpack_archive(archive, marker.parent, filter="data")
        marker.touch()
    return folder
