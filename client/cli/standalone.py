"""What the commands for a model on its own share."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from covey.client.cli.options import EXISTING_FILE
from covey.client.data.names import listed
from covey.client.standalone.description import LayerSummary, describe_layers
from covey.client.standalone.inputs import InputBatch
from covey.client.standalone.proof import Proof
from covey.client.standalone.tags import EVALUATION_TAG, PROOF_TAG, tag_of
from covey.prover.tallies.scorecard import rounding_unit
from covey.prover.tallies.task import TARGET_UNIT

if TYPE_CHECKING:
    from covey.client.standalone.sealed.evaluation import Evaluation
    from covey.client.standalone.sealed.form import SealedForm

_SHOWN_COLUMNS = 100

model_argument = click.argument("model_file", metavar="MODEL", type=EXISTING_FILE)
data_argument = click.argument("data", type=click.Path(exists=True, path_type=Path))
srs_option = click.option(
    "--srs", "srs_file", required=True, type=EXISTING_FILE, help="The set-up file."
)
opening_option = click.option(
    "--opening", "opening_file", type=EXISTING_FILE, help="The file from `covey commit`."
)
label_option = click.option("--label", help="A column of a table that is no part of the data.")
scaled_option = click.option(
    "--scaled/--raw", default=None, help="Whether DATA has had the model's scaling already."
)


def note_scaling(batch: InputBatch) -> None:
    """Say how floats were taken, where Covey told that from their values."""
    if batch.scaled is None and batch.input_format.schema:
        click.echo(f"Taking {batch.describe_scaling()}.", err=True)


def protect(output: Path) -> None:
    """Refuse to write a proof over a model, a set-up, an opening or a seal."""
    if output.is_file() and tag_of(output) not in (b"", PROOF_TAG, EVALUATION_TAG):
        raise click.ClickException(f"{output} exists and is not a proof; choose another name")


def proof_architecture(proof: "Proof | Evaluation") -> dict[str, Any]:
    """What a proof says of its model, under the keys that `covey inspect` gives a model."""
    model = proof.model
    layers, schema = describe_layers(model.architecture), model.input_format.schema
    return {
        "input_shape": model.input_format.shape,
        "layers": list(map(asdict, layers)),
        "parameters": sum(layer.parameters for layer in layers),
        "classes": model.architecture.classes,
        "schema": schema and schema.model_dump(),
    }


def echo_layers(input_shape: Sequence[int], layers: Sequence[LayerSummary]) -> None:
    from rich.console import Console  # slow to import, and `covey prove` shows no table
    from rich.table import Column, Table

    table = Table("", "Layer", "Reads", "Output", Column("Parameters", justify="right"), box=None)
    table.add_row("0", "input", "", " x ".join(map(str, input_shape)))
    for number, layer in enumerate(layers, start=1):
        kind = repr(layer.kind[:60])[1:-1]  # a table's name is the prover's text
        sources, shape = ", ".join(map(str, layer.sources)), " x ".join(map(str, layer.shape))
        count = f"{layer.parameters:,}" if layer.parameters else ""
        table.add_row(str(number), kind, sources, shape, count)
    Console(markup=False).print(table)


def echo_predictions(predictions: Sequence[int], names: Sequence[str] | None) -> None:
    words = (repr(names[at]) if names and at < len(names) else str(at) for at in predictions)
    click.echo(f"Predictions: {' '.join(words)}")


def data_facts(form: "SealedForm") -> dict[str, Any]:
    """What a data commitment says of its data."""
    target = form.target
    return {
        "examples": form.examples,
        "task": target.kind,
        "outputs": target.output_names,
        "input_shape": form.shape,
        "features": form.features,
        "reading": {
            "grid": form.grid,
            "pixels": form.pixels,
            "scaled": form.scaled_by is not None,
            "label_divisor": target.target_scale,
        },
    }


def echo_data(form: "SealedForm") -> None:
    target, shape = form.target, " x ".join(map(str, form.shape))
    notes = [
        form.grid and f", on 256 levels from {form.grid[0]:g} to {form.grid[1]:g}",
        form.pixels and ", which a model without a schema takes over 255",
        form.scaled_by is not None and ", scaled already",
        target.target_scale != 1
        and f", with labels to the nearest {target.target_scale * TARGET_UNIT:.1g}",
    ]
    reading = "".join(note for note in notes if note)
    click.echo(f"Sealed data: {form.examples:,} examples of {shape} values{reading}.")
    if form.features:
        click.echo(f"The model reads them in this order: {listed(form.features, _SHOWN_COLUMNS)}.")
    click.echo(f"Task: {target.kind}, with the outputs {listed(target.output_names)}.")


def metric_text(value: float | None, examples: int) -> str:
    """A metric as text, with the decimals that the circuit rounds to."""
    decimals = len(str(rounding_unit(examples))) - 1
    return "undefined on this data" if value is None else f"{value:.{decimals}f}"


def warn(text: str) -> None:
    click.echo(f"Warning: {text}", err=True)
