"""Delete each check of some contracts in turn, and see a test fail.

python -m scripts.mutate_checks tests/contracts/exchange contracts/exchange contracts/federation

It works in a copy of the project. The tests must deploy what Brownie compiles, not the artifacts.
"""

import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import pytest

from scripts.toolchain.environment import ROOT

COPIED = ("contracts", "scripts", "tests", "brownie-config.yaml", "pyproject.toml")
STATEMENTS = re.compile(
    r"^ +(_?require\w*\([^;]*|if \([^;{]*\) revert [^;]*|GAME\.validate[^;]*|VERIFIER\.[^;]*);",
    re.MULTILINE,
)
MODIFIERS = re.compile(r"(?<!modifier) (onlyOrganizer|betweenRounds|during\([^)]*\))")


@dataclass(frozen=True)
class Mutant:
    file: Path
    line: int
    check: str
    source: str


def mutants_of(file: Path) -> Iterator[Mutant]:
    source = file.read_text()
    for match in (*STATEMENTS.finditer(source), *MODIFIERS.finditer(source)):
        line = source.count("\n", 0, match.start()) + 1
        without = source[: match.start()] + source[match.end() :]
        yield Mutant(file, line, " ".join(match[1].split()), without)


def run_tests(project: Path, files: list[Path]) -> int:
    command = [sys.executable, "-m", "pytest", *map(str, files), "--network", "anvil", "-x", "-q"]
    return subprocess.run(command, cwd=project, capture_output=True, check=False).returncode


def is_killed(mutant: Mutant, project: Path, tests: list[Path]) -> bool:
    """The tests that name the check's error go first, to fail soon."""
    names = re.findall(r"\b[A-Z][a-z]+[A-Z]\w+|\"\w+\"", mutant.check)
    likely = sorted(tests, key=lambda test: -sum(name in test.read_text() for name in names))
    original = mutant.file.read_text()
    mutant.file.write_text(mutant.source)
    outcome = run_tests(project, likely)
    mutant.file.write_text(original)
    if outcome not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        raise click.ClickException(f"the tests did not run without {mutant.check}")
    return outcome == pytest.ExitCode.TESTS_FAILED


def expand(project: Path, name: str, pattern: str) -> list[Path]:
    path = project / name
    return sorted(path.glob(pattern)) if path.is_dir() else [path]


@click.command(help="Delete each check in SOURCES in turn, and expect TESTS to fail.")
@click.argument("tests")
@click.argument("sources", nargs=-1, required=True)
def main(tests: str, sources: tuple[str, ...]) -> None:
    with TemporaryDirectory() as folder:
        project = Path(folder)
        for name in COPIED:
            (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(
                ROOT / name, project / name
            )
        (project / "node_modules").symlink_to(ROOT / "node_modules")
        test_files = expand(project, tests, "test_*.py")
        if run_tests(project, test_files) != pytest.ExitCode.OK:
            raise click.ClickException("the tests fail before any check is deleted")
        files = [file for name in sources for file in expand(project, name, "*.sol")]
        mutants = [mutant for file in files for mutant in mutants_of(file)]
        survivors = 0
        for mutant in mutants:
            killed = is_killed(mutant, project, test_files)
            survivors += not killed
            verdict = "killed  " if killed else "SURVIVED"
            click.echo(f"{verdict} {mutant.file.name}:{mutant.line} {mutant.check}")
    click.echo(f"{len(mutants)} checks deleted, {survivors} unnoticed")
    sys.exit(survivors > 0)


if __name__ == "__main__":
    main()
