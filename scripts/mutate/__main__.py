"""Try each mutant of a target in a copy of the project, and fail if the tests miss one.

python -m scripts.mutate verifier-python verifier-contract exchange relay
python -m scripts.mutate exchange --only Phases.sol
"""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from scripts.mutate import aggregators, verifiers
from scripts.mutate.mutants import Mutant, Target
from scripts.toolchain.environment import ROOT

TARGETS = {
    "verifier-python": verifiers.PYTHON,
    "verifier-contract": verifiers.CONTRACT,
    "exchange": aggregators.EXCHANGE,
    "relay": aggregators.RELAY,
}
_PACKAGES = "client", "coalition", "prover"
_FOLDERS = *_PACKAGES, "contracts", "scripts", "tests"
_FILES = "brownie-config.yaml", "pyproject.toml"


@contextmanager
def copy_of_project() -> Iterator[Path]:
    """Its packages are linked into lib/covey/, which comes before the installed ones."""
    with TemporaryDirectory() as folder:
        project = Path(folder)
        for name in _FOLDERS:
            shutil.copytree(ROOT / name, project / name, ignore=shutil.ignore_patterns("*.pyc"))
        for name in _FILES:
            shutil.copy(ROOT / name, project)
        (project / "node_modules").symlink_to(ROOT / "node_modules")
        (project / "lib" / "covey").mkdir(parents=True)
        (project / "lib" / "covey" / "__init__.py").touch()
        for name in _PACKAGES:
            (project / "lib" / "covey" / name).symlink_to(project / name)
        yield project


@dataclass(frozen=True)
class Trial:
    project: Path
    target: Target

    def first_failure(self, tests: list[str]) -> str | None:
        """The first test that fails, with its reason."""
        ran = self._run("pytest", *tests, *self.target.options, "-xq", "--tb=no")
        if ran.returncode == 0:
            return None
        failure = re.search(r"^(?:FAILED|ERROR) \S+::(.{1,160})", ran.stdout, re.MULTILINE)
        if failure is None:
            raise click.ClickException(f"the tests did not run:\n{ran.stdout}{ran.stderr}")
        return failure[1]

    def killer_of(self, mutant: Mutant) -> str | None:
        original = mutant.file.read_text()
        self._write(mutant.file, mutant.source)
        if self.target.artifact:
            built = self._run("scripts.build_artifacts", self.target.artifact)
            if built.returncode:
                raise click.ClickException(f"{mutant.name} does not compile:\n{built.stderr}")
        killer = self.first_failure(mutant.likely) or self.first_failure(self.target.tests)
        self._write(mutant.file, original)
        return killer

    def _write(self, file: Path, source: str) -> None:
        file.write_text(source)
        # Brownie misses a change to a file that declares no contract.
        if file.suffix == ".sol" and "\ncontract " not in source and "\nabstract " not in source:
            shutil.rmtree(self.project / "build", ignore_errors=True)
        # Python would take an edit of the same size within one second for no edit.
        for compiled in file.parent.glob(f"__pycache__/{file.stem}.*.pyc"):
            compiled.unlink()

    def _run(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        environment = os.environ | {"PYTHONPATH": str(self.project / "lib"), "COLUMNS": "300"}
        return subprocess.run(
            [sys.executable, "-m", *arguments],
            cwd=self.project,
            env=environment,
            capture_output=True,
            text=True,
            check=False,
        )


def survivors_of(name: str, only: str) -> int:
    with copy_of_project() as project:
        trial = Trial(project, TARGETS[name])
        mutants = [found for found in trial.target.mutants(project) if re.search(only, found.name)]
        if failure := trial.first_failure(trial.target.tests):
            raise click.ClickException(f"before any mutation, {failure}")
        survivors = 0
        for mutant in mutants:
            killer = trial.killer_of(mutant)
            survivors += killer is None
            click.echo(f"{mutant.name}\n    {killer or 'SURVIVED'}")
    click.echo(f"{name}: {len(mutants)} mutants, {survivors} unnoticed")
    return survivors


@click.command(help="Delete or weaken each check of the TARGETS in turn, and see a test fail.")
@click.argument("targets", nargs=-1, required=True, type=click.Choice(list(TARGETS)))
@click.option("--only", default="", help="Try the mutants whose names match this pattern.")
def main(targets: tuple[str, ...], only: str) -> None:
    sys.exit(sum(survivors_of(name, only) for name in targets) > 0)


if __name__ == "__main__":
    main()
