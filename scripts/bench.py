"""Time the working tree beside release 0.1.0, and ezkl on request: `make bench`.

Needs idle cores. With no command it runs them all, which takes about an hour on two.
"""

import tempfile
from pathlib import Path

import click

from covey.client import api
from scripts.benchmarks import everyday
from scripts.benchmarks.growth import JOBS, MOST_GROWTH, growth
from scripts.benchmarks.large_proofs import large_proofs
from scripts.benchmarks.meter import Limits
from scripts.benchmarks.private_proofs import private_proofs
from scripts.benchmarks.published import PUBLISHED
from scripts.benchmarks.small_proofs import small_proofs
from scripts.benchmarks.tables import as_seconds, show
from scripts.benchmarks.workloads import WORKLOADS
from scripts.toolchain.environment import use_npm_tools

_LARGE_SETUP_POWER = 21
_USUAL_LARGE = [name for name in PUBLISHED if not name.startswith("timm")]  # timm is an extra


@click.group(invoke_without_command=True, help=__doc__)
@click.pass_context
def bench(context: click.Context) -> None:
    use_npm_tools()
    if context.invoked_subcommand is None:
        for command in bench.commands.values():
            context.invoke(command)


@bench.command()
@click.argument("names", nargs=-1, type=click.Choice(WORKLOADS))
@click.option("--runs", default=15, help="How many processes each median is of.")
@click.option("--ezkl", is_flag=True, help="Run ezkl too.")
@click.option("--ezkl-seconds", default=600, help="When to give ezkl up, for one workload.")
def small(names: tuple[str, ...], runs: int, ezkl: bool, ezkl_seconds: int) -> None:
    """Proofs of perceptrons and small CNNs."""
    small_proofs(names or WORKLOADS, runs, Limits(ezkl_seconds) if ezkl else None)


@bench.command()
@click.argument("names", nargs=-1, type=click.Choice(PUBLISHED))
def large(names: tuple[str, ...]) -> None:
    """Proofs of published models, which it downloads."""
    with tempfile.TemporaryDirectory() as scratch:
        api.new_setup(setup := Path(scratch, "setup.srs"), _LARGE_SETUP_POWER)
        large_proofs(names or _USUAL_LARGE, setup)


@bench.command()
def private() -> None:
    """Sealed evaluations and the hidden sum."""
    private_proofs()


@bench.command()
def steps() -> None:
    """Set-ups, the transfer, the game and the demo."""
    show(("Step", "Time"), [(step, as_seconds(time)) for step, time in everyday.timings()])


@bench.command("growth")
@click.argument("names", nargs=-1, type=click.Choice(JOBS))
def growing(names: tuple[str, ...]) -> None:
    """Each command and API call, on a small job and on one ten times as large."""
    if too_steep := growth(names or JOBS):
        raise click.ClickException(f"over {MOST_GROWTH} times the cost: {'; '.join(too_steep)}")


if __name__ == "__main__":
    bench()
