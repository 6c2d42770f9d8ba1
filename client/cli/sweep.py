"""`covey sweep`: a simulation for each combination of settings."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
from rich.console import Console
from rich.table import Table

from covey.client.cli.options import PATH
from covey.client.cli.simulation import assignments, progress_bar, simulation_options


@click.command()
@click.option(
    "--vary",
    metavar="NAME=A,B,...",
    multiple=True,
    required=True,
    help="A setting and its values, such as seed=0,1,2. Every combination is run.",
)
@simulation_options
@click.option("--out", type=PATH, default="covey-sweep", show_default=True)
def command(
    vary: Sequence[str],
    others: Sequence[str],
    workers: int | None,
    ray: str | None,
    as_json: bool,
    out: Path,
    **options: Any,
) -> None:
    """Simulate many settings and seeds. Started again, it runs only what is missing.

    Writes sweep.csv, and each run's JSON, to the folder --out.
    """
    from covey.client.simulation.run import world_maker
    from covey.client.simulation.sweep import (
        final_means,
        means_over_seeds,
        plan_sweep,
        run_sweep,
        write_sweep,
    )
    from covey.client.simulation.workers import open_workers

    axes = {name: values.split(",") for name, values in assignments(vary).items()}
    if len(axes) < len(vary):
        raise click.UsageError("give each setting one --vary, with its values separated by commas")
    runs = plan_sweep(out, options | assignments(others), axes)
    world_maker(runs[0].settings)()  # Says what was read, and finds a bad file before any work.
    with open_workers(workers, ray) as pool, progress_bar("Sweeping", len(runs)) as advance:
        summaries = run_sweep(runs, pool, advance)
    sheet = out / "sweep.csv"
    write_sweep(sheet, runs, summaries)

    means = means_over_seeds(runs, summaries)
    if as_json:
        each = [{"varied": run.varied, **one} for run, one in zip(runs, summaries, strict=True)]
        click.echo(json.dumps({"means": means, "runs": each, "csv": str(sheet)}))
        return
    methods = list(dict.fromkeys(name for mean in means for name in final_means(mean)))
    table = Table(*means[0]["varied"], "seeds", *methods)
    for mean in means:
        found = final_means(mean)
        cells = (f"{found[name]:.2%}" if name in found else "" for name in methods)
        table.add_row(*mean["varied"].values(), str(mean["seeds"]), *cells)
    Console(markup=False).print(table)
    click.echo(f"Wrote {sheet}.")
