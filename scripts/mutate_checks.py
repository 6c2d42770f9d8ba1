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


def first_failure(project: Path, files: list[Path]) -> str | None:
    command = [sys.executable, "-m", "pytest", *map(str, files), "--network", "anvil", "-x", "-q"]
    ran = subprocess.run(command, cwd=project, capture_output=True, text=True, check=False)
    if ran.returncode == 0:
        return None
    failure = re.search(r"^(?:FAILED|ERROR) \S+::(\S+)", ran.stdout, re.MULTILINE)
    if failure is None:
        raise click.ClickException(f"the tests did not run:\n{ran.stdout}{ran.stderr}")
    return failure[1]


def killer_of(mutant: Mutant, project: Path, tests: list[Path]) -> str | None:
    """The tests that name the check's error go first, to fail soon."""
    names = re.findall(r"\b[A-Z][a-z]+[A-Z]\w+|\"\w+\"", mutant.check)
    likely = sorted(tests, key=lambda test: -sum(name in test.read_text() for name in names))
    original = mutant.file.read_text()
    mutant.file.write_text(mutant.source)
    killer = first_failure(project, likely)
    mutant.file.write_text(original)
    return killer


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
        if failure := first_failure(project, test_files):
            raise click.ClickException(f"{failure} fails before any check is deleted")
        files = [file for name in sources for file in expand(project, name, "*.sol")]
        mutants = [mutant for file in files for mutant in mutants_of(file)]
        survivors = 0
        for mutant in mutants:
            killer = killer_of(mutant, project, test_files)
            survivors += killer is None
            click.echo(f"{mutant.file.name}:{mutant.line} {mutant.check}: {killer or 'SURVIVED'}")
    click.echo(f"{len(mutants)} checks deleted, {survivors} unnoticed")
    sys.exit(survivors > 0)


if __name__ == "__main__":
    main()
