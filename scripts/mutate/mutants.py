"""Mutants that are edits to a file, and the run of their tests."""

import gc
import multiprocessing
import os
import re
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import pytest

from scripts.mutate.copies import copy_project, run_in

# By file: what is lost, the edits, and words from the test's name.
Table = dict[str, list[tuple[str, dict[str, str], str]]]

_TESTS = [f"tests/prover/{folder}" for folder in ("circuit", "layers", "proof", "tallies")]
# Each run of the tests is forked from a process that has imported these, and none of Covey.
_LIBRARIES = ["aiohttp.web", "numba", "py_ecc", "pytest", "scipy.stats", "sklearn.metrics", "web3"]


@dataclass(frozen=True)
class Mutant:
    """`source` replaces the file. `words` choose the tests that must notice, as pytest's -k."""

    name: str
    file: Path
    source: str
    words: str


@dataclass(frozen=True)
class Target:
    """Tables of mutants that the prover's tests must all notice.

    `artifact` names the contract to rebuild, for tests that deploy what the wheel ships.
    """

    tables: tuple[Table, ...]
    artifact: str | None = None


def never(condition: str) -> dict[str, str]:
    return {f"if {condition}": f"if False and {condition}"}


def _mutants(project: Path, target: Target) -> Iterator[Mutant]:
    for table in target.tables:
        for file, rows in table.items():
            yield from (_edited(name, project / file, edits, words) for name, edits, words in rows)


def _edited(name: str, file: Path, edits: dict[str, str], words: str) -> Mutant:
    """Each key of `edits` stands once in the file, however its lines are wrapped."""
    source = file.read_text()
    for old, new in edits.items():
        pieces = re.split(r"\s+".join(map(re.escape, old.split())), source)
        if len(pieces) != 2:
            raise click.ClickException(f"{name}: {file.name} has {len(pieces) - 1} of {old!r}")
        source = new.join(pieces)
    return Mutant(f"{file.name}: {name}", file, source, words)


def try_edits(target: Target, only: str) -> Iterator[tuple[str, str | None]]:
    """Each mutant's name, and the first test that fails for it."""
    multiprocessing.set_forkserver_preload(_LIBRARIES)
    forks = multiprocessing.get_context("forkserver")
    with (
        TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, forks, max_tasks_per_child=1) as pool,
    ):
        copy_project(project := Path(folder))

        def first_failure(*tried: Mutant) -> str | None:
            files = sorted({str(file) for one in tried for file in _test_files(project, one)})
            words = " or ".join(f"({one.words})" for one in tried)
            return pool.submit(_first_failure, project, [*files, "-k", words]).result()

        mutants = [mutant for mutant in _mutants(project, target) if re.search(only, mutant.name)]
        if mutants and (failed := first_failure(*mutants)):
            raise click.ClickException(f"before any mutation, {failed} fails")
        for mutant in mutants:
            original = mutant.file.read_text()
            _write(mutant.file, mutant.source)
            if target.artifact:
                run_in(project, "scripts.build_artifacts", target.artifact)
            yield mutant.name, first_failure(mutant)
            _write(mutant.file, original)


def _test_files(project: Path, mutant: Mutant) -> list[Path]:
    """Those that hold the mutant's first word, or else all. Collecting takes longer than a test."""
    files = [file for folder in _TESTS for file in (project / folder).glob("test_*.py")]
    return [file for file in files if mutant.words.split()[0] in file.read_text()] or files


def _write(file: Path, source: str) -> None:
    file.write_text(source)
    # Python would take an edit of the same size within one second for no edit.
    for compiled in file.parent.glob(f"__pycache__/{file.stem}.*.pyc"):
        compiled.unlink()


def _first_failure(project: Path, arguments: list[str]) -> str | None:
    gc.freeze()  # or each collection would copy the pages that it shares with its parent
    os.chdir(project)
    os.environ["COLUMNS"] = "300"
    sys.path.insert(0, str(project / "lib"))
    with redirect_stdout(StringIO()) as output:
        status = pytest.main([*arguments, "-p", "no:pytest-brownie", "-xq", "--tb=no"])
    failure = re.search(r"^(?:FAILED|ERROR) (\S+::.{1,160})", output.getvalue(), re.MULTILINE)
    if status and not failure:
        raise RuntimeError(f"no test ran for {arguments[-1]!r}:\n{output.getvalue()}")
    return failure[1] if failure else None
