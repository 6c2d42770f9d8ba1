"""`covey inspect`: a model's layers, and what proving it takes."""

import json
from dataclasses import asdict
from pathlib import Path

import click
from rich.console import Console
from rich.table import Column, Table

from covey.client.cli import standalone as shared
from covey.client.cli.options import json_option
from covey.client.standalone.inspection import inspect
from covey.client.standalone.model import Model


@click.command("inspect")
@shared.model_argument
@click.option("--batch-size", type=click.IntRange(1), help="The batch to estimate for [256].")
@json_option
def command(model_file: Path, batch_size: int | None, as_json: bool) -> None:
    """Show the ONNX MODEL's layers, the set-up that it needs, and its gas."""
    found = inspect(Model.from_onnx(model_file), batch_size)
    if as_json:
        click.echo(json.dumps(asdict(found)))
        return
    table = Table("", "Layer", "Reads", "Output", Column("Parameters", justify="right"), box=None)
    table.add_row("0", "input", "", _sizes(found.input_shape))
    for number, layer in enumerate(found.layers, start=1):
        sources, parameters = ", ".join(map(str, layer.sources)), layer.parameters
        count = f"{parameters:,}" if parameters else ""
        table.add_row(str(number), layer.kind, sources, _sizes(layer.shape), count)
    Console().print(table)
    click.echo(
        f"\n{found.parameters:,} parameters, {found.classes} classes.\n"
        f"A batch of {found.batch_size:,} needs a set-up of power {found.setup_power} "
        f"and about {found.gas:,} gas. A smaller set-up costs more gas.\n"
        f"The largest batch that fits a transaction has {found.largest_batch:,} inputs."
    )


def _sizes(shape: tuple[int, ...]) -> str:
    return " x ".join(map(str, shape))
