"""Time Covey beside ezkl, on the same models and batches: `make bench`. Needs idle cores."""

import tempfile
from pathlib import Path

import click
from rich import box
from rich.console import Console
from rich.table import Table

from scripts.benchmarks import covey_side, everyday, ezkl_side
from scripts.benchmarks.covey_side import CoveyResult
from scripts.benchmarks.meter import Limits, Unfinished
from scripts.benchmarks.result import Result
from scripts.benchmarks.workloads import HEADLINE, WORKLOADS
from scripts.toolchain.environment import use_npm_tools

_CONSOLE = Console(width=160)
_FIGURES = "Proving", "Memory", "Set-up", "Proof", "Gas"


def show(header: list[str], rows: list[list[str]]) -> None:
    table = Table(*header, box=box.MARKDOWN)
    for row in rows:
        table.add_row(*row)
    _CONSOLE.print(table)


def figures(result: Result) -> list[str]:
    return [
        f"{result.prove_seconds:.3g} s",
        f"{result.memory / 1e6:,.0f} MB",
        f"{result.setup_seconds:.3g} s",
        f"{result.proof_bytes:,} B",
        f"{result.gas:,}",
    ]


def ratios(ours: Result, theirs: Result) -> list[str]:
    return [f"{value / vars(ours)[name]:,.1f}x" for name, value in vars(theirs).items()]


def seconds(value: float, theirs: dict[str, Result | str]) -> str:
    """With its share of E, which is ezkl's time on the headline workload."""
    headline = theirs.get(HEADLINE)
    share = f" (E/{headline.prove_seconds / value:.0f})" if isinstance(headline, Result) else ""
    return f"{value:.3g} s{share}"


def report(ours: dict[str, CoveyResult], theirs: dict[str, Result | str]) -> None:
    def title(name: str) -> str:
        return f"{WORKLOADS[name].title}, {WORKLOADS[name].batch_size:,}"

    rows = []
    for name, result in ours.items():
        rows.append([title(name), "Covey", *figures(result)])
        if isinstance(other := theirs.get(name), Result):
            rows += [["", "ezkl", *figures(other)], ["", "ratio", *ratios(result, other)]]
        elif other:
            rows.append(["", "ezkl", other])
    show(["Model, inputs", "", *_FIGURES], rows)

    rows = [
        [
            title(name),
            seconds(result.prove_seconds, theirs),
            f"{result.one_core_seconds / result.prove_seconds:.2f}x",
            seconds(result.prove_process_seconds, theirs),
            seconds(result.verify_process_seconds, theirs),
        ]
        for name, result in ours.items()
    ]
    show(["Model, inputs", "Proving", "Over one core", "`covey prove`", "`covey verify`"], rows)


@click.command(help=f"Measure the WORKLOADS, or all of them: {', '.join(WORKLOADS)}.")
@click.argument("workloads", nargs=-1, type=click.Choice(list(WORKLOADS)), metavar="[WORKLOADS]")
@click.option("--ezkl/--no-ezkl", default=True, help="Run ezkl too.")
@click.option("--ezkl-seconds", default=600, help="When to give ezkl up, for one workload.")
@click.option("--rest/--no-rest", default=True, help="Time the other commands and the API too.")
def bench(workloads: tuple[str, ...], ezkl: bool, ezkl_seconds: int, rest: bool) -> None:
    use_npm_tools()
    if ezkl:
        ezkl_side.install()
    ours, theirs = dict[str, CoveyResult](), dict[str, Result | str]()
    for name in workloads or WORKLOADS:
        with tempfile.TemporaryDirectory() as scratch:
            folder, workload = Path(scratch), WORKLOADS[name]
            workload.write(folder)
            ours[name] = covey_side.run(folder, workload.batch_size)
            click.echo(f"{name}: {ours[name]}", err=True)
            if ezkl:
                try:
                    theirs[name] = ezkl_side.run(folder, Limits(ezkl_seconds))
                except Unfinished as error:
                    theirs[name] = str(error)
                click.echo(f"{name}, ezkl: {theirs[name]}", err=True)
    report(ours, theirs)
    if rest:
        rows = [[step, seconds(time, theirs)] for step, time in everyday.timings()]
        show(["Step", "Time"], rows)


if __name__ == "__main__":
    bench()
