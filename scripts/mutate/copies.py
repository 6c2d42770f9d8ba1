"""The copy of the project in which mutants are made."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import click

from scripts.toolchain.environment import ROOT

_PACKAGES = "client", "coalition", "prover"
_FILES = "brownie-config.yaml", "pyproject.toml"


def copy_project(project: Path) -> None:
    """Copy over all but the folder's build/. The packages in lib/ go before the installed ones."""
    for name in (*_PACKAGES, "contracts", "scripts", "tests", "lib", "node_modules"):
        shutil.rmtree(project / name, ignore_errors=True)
    for name in (*_PACKAGES, "contracts", "scripts", "tests"):
        shutil.copytree(ROOT / name, project / name)
    for name in _FILES:
        shutil.copy(ROOT / name, project)
    (project / "lib" / "covey").mkdir(parents=True)
    (project / "lib" / "covey" / "__init__.py").touch()
    for name in _PACKAGES:
        (project / "lib" / "covey" / name).symlink_to(project / name)

    modules = ROOT / "node_modules"
    (anvil := project / "node_modules" / ".bin" / "anvil").parent.mkdir(parents=True)
    anvil.write_text(f'#!/bin/sh\nexec "{modules}/.bin/anvil" --disable-code-size-limit "$@"\n')
    anvil.chmod(0o755)
    (project / "node_modules" / "solc").symlink_to(modules / "solc")


def run_in(project: Path, module: str, *arguments: str) -> None:
    ran = subprocess.run(
        [sys.executable, "-m", module, *arguments],
        cwd=project,
        env=os.environ | {"PYTHONPATH": str(project / "lib")},
        capture_output=True,
        text=True,
        check=False,
    )
    if ran.returncode:
        raise click.ClickException(f"{module} failed in the copy:\n{ran.stdout}{ran.stderr}")
