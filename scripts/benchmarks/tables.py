"""Prints the benchmarks' results as Markdown tables."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table


def show(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(*header, box=box.MARKDOWN)
    for row in rows:
        table.add_row(*row)
    Console(width=200, markup=False).print(table)


def as_seconds(seconds: float) -> str:
    return f"{seconds:.3g} s"


def as_megabytes(size: float) -> str:
    return f"{size / 1e6:,.0f} MB"
