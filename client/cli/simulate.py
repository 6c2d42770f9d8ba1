"""`covey simulate`: one federation's learning, without a chain."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
from rich.console import Console
from rich.table import Table

from covey.client.cli.options import PATH
from covey.client.cli.simulation import assignments, progress_bar, simulation_options
from covey.client.simulation.settings import Simulation


@click.command()
@simulation_options
@click.option("--out", type=PATH, default="covey-simulation", show_default=True)
def command(
    others: Sequence[str],
    workers: int | None,
    ray: str | None,
    as_json: bool,
    out: Path,
    **options: Any,
) -> None:
    """Simulate a federation, with its real learning but no chain, network or proofs.

    Writes report.html and results.csv to the folder --out.
    """
    settings = Simulation.from_names(options | assignments(others))

    from covey.client.report.rounds import METRIC_NAMES
    from covey.client.simulation.report import site_tables, write_results
    from covey.client.simulation.run import simulate, world_maker
    from covey.client.simulation.workers import open_workers

    make_world = world_maker(settings)
    world = make_world()
    out.mkdir(parents=True, exist_ok=True)
    rounds = settings.rounds * (1 + len(settings.baselines))
    with open_workers(workers, ray) as pool, progress_bar("Simulating", rounds) as advance:
        result = simulate(make_world, pool, advance)
    page, sheet = write_results(out, world, result)

    if as_json:
        click.echo(json.dumps({**result.summary(), "report": str(page), "csv": str(sheet)}))
        return
    title = f"Honest parties' mean {METRIC_NAMES[result.metric]}"
    table = Table("Round", *result.curves, title=title)
    for number, row in enumerate(zip(*result.means.values(), strict=True), start=1):
        table.add_row(str(number), *(f"{value:.2%}" for value in row))
    console = Console(markup=False)
    console.print(table)
    for metric, rows in site_tables(result).items():
        table = Table("Site", *result.curves, title=f"Each site's {METRIC_NAMES[metric]}")
        for cells in rows:
            table.add_row(*cells)
        console.print(table)
    click.echo(f"Wrote {page} and {sheet}.")
