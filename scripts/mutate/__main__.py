"""Try each mutant of a target in a copy of the project, and fail if the tests miss one.

python -m scripts.mutate checks verifier-python verifier-contract relations
python -m scripts.mutate checks --only Phases.sol --tests tests/contracts/exchange
"""

import sys

import click

from scripts.mutate import relations, verifiers
from scripts.mutate.checks import try_checks
from scripts.mutate.mutants import try_edits

_EDITS = {
    "verifier-python": verifiers.PYTHON,
    "verifier-contract": verifiers.CONTRACT,
    "relations": relations.RELATIONS,
}


@click.command(help="Delete or weaken each check of the TARGETS in turn, and see a test fail.")
@click.argument("targets", nargs=-1, required=True, type=click.Choice(["checks", *_EDITS]))
@click.option("--only", default="", help="Try the mutants whose names match this pattern.")
@click.option("--tests", multiple=True, help="For the contracts' checks: run only these tests.")
def main(targets: tuple[str, ...], only: str, tests: tuple[str, ...]) -> None:
    killers = []
    for target in targets:
        tried = try_checks(only, tests) if target == "checks" else try_edits(_EDITS[target], only)
        for name, killer in tried:
            killers.append(killer)
            click.echo(f"{name}\n    {killer or 'SURVIVED'}")
    click.echo(f"{len(killers)} mutants, {killers.count(None)} unnoticed")
    sys.exit(None in killers)


if __name__ == "__main__":
    main()
