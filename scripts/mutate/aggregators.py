"""The aggregators' mutants. Their tests deploy what Brownie compiles."""

from collections.abc import Iterator
from pathlib import Path

from scripts.mutate.mutants import Mutant, Target, deleted_checks


def _target(tests: str, *folders: str) -> Target:
    def mutants(project: Path) -> Iterator[Mutant]:
        files = sorted((project / tests).glob("test_*.py"))
        for folder in folders:
            yield from deleted_checks(project / folder, files)

    return Target([tests], ["--network", "anvil"], mutants)


EXCHANGE = _target("tests/contracts/exchange", "contracts/exchange", "contracts/federation")
RELAY = _target("tests/contracts/relay", "contracts/relay")
