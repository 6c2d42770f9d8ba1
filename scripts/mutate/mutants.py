"""What a mutant is, and the ones that can be read off a contract's source."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import click

_STATEMENTS = re.compile(
    r"^ +(_?require\w*\([^;]*|if \([^;{]*\) revert [^;]*|GAME\.validate[^;]*|VERIFIER\.[^;]*);",
    re.MULTILINE,
)
_MODIFIERS = re.compile(r"(?<!modifier) (onlyOrganizer|onlyAwaited|betweenRounds|during\([^)]*\))")


@dataclass(frozen=True)
class Mutant:
    """`source` replaces the file. `likely` are pytest's arguments for the tests to try first."""

    name: str
    file: Path
    source: str
    likely: list[str]


@dataclass(frozen=True)
class Target:
    """Tests, and the mutants of a copy of the project that they must all notice.

    `artifact` names the contract to rebuild, for tests that deploy what the wheel ships.
    """

    tests: list[str]
    options: list[str]
    mutants: Callable[[Path], Iterator[Mutant]]
    artifact: str | None = None


def edited(name: str, file: Path, edits: dict[str, str], likely: list[str]) -> Mutant:
    """Each key of `edits` stands once in the file, however its lines are wrapped."""
    source = file.read_text()
    for old, new in edits.items():
        pieces = re.split(r"\s+".join(map(re.escape, old.split())), source)
        if len(pieces) != 2:
            raise click.ClickException(f"{name}: {file.name} has {len(pieces) - 1} of {old!r}")
        source = new.join(pieces)
    return Mutant(f"{file.name}: {name}", file, source, likely)


def deleted_checks(folder: Path, tests: list[Path]) -> Iterator[Mutant]:
    """Each check of the folder's contracts. The tests that name its error go first."""
    for file in sorted(folder.glob("*.sol")):
        source = file.read_text()
        for match in (*_STATEMENTS.finditer(source), *_MODIFIERS.finditer(source)):
            line, check = source.count("\n", 0, match.start()) + 1, " ".join(match[1].split())
            names = re.findall(r"\b[A-Z][a-z]+[A-Z]\w+|\"\w+\"", check)
            hits = {str(test): sum(name in test.read_text() for name in names) for test in tests}
            without = source[: match.start()] + source[match.end() :]
            likely = sorted(hits, key=hits.__getitem__, reverse=True)
            yield Mutant(f"{file.name}:{line}: no {check}", file, without, likely)
