"""`covey commit`: commit to a model once, to prove later batches against that commitment."""

import json
from pathlib import Path

import click

from covey.client.cli import standalone as shared
from covey.client.cli.options import FILE, json_option, label_options
from covey.client.data.labels import Label, Labelling
from covey.client.data.sources import label_names
from covey.client.standalone.inspection import USUAL_BATCH_SIZE
from covey.client.standalone.model import Model
from covey.client.standalone.proving import commit
from covey.prover.kzg.srs_file import load_srs


@click.command("commit")
@shared.model_argument
@shared.data_argument
@shared.srs_option
@click.option("--output", "-o", required=True, type=FILE, help="The opening to write.")
@click.option(
    "--batch-size",
    type=click.IntRange(1),
    help=f"The usual size of later batches.  [default: that of DATA, up to {USUAL_BATCH_SIZE}]",
)
@label_options
@shared.scaled_option
@json_option
def command(
    model_file: Path,
    data: Path,
    srs_file: Path,
    output: Path,
    batch_size: int | None,
    task: str | None,
    label: Label,
    time: str | None,
    scaled: bool | None,
    as_json: bool,
) -> None:
    """Quantise the ONNX MODEL for inputs like DATA, and commit to it.

    Publish the commitment. Keep the opening secret, and give it to `prove` or `evaluate`.
    """
    model = Model.from_onnx(model_file)
    labelling = Labelling.of(task, label_names(data, label), time)
    x = model.input_format.read(data, labelling.columns, scaled)
    shared.note_scaling(x)
    batch_size = batch_size or min(len(x), USUAL_BATCH_SIZE)
    opening = commit(model, x, load_srs(srs_file), batch_size, task=labelling.kind)
    opening.save(output)
    if as_json:
        click.echo(json.dumps({"commitment": opening.commitment, "opening": str(output)}))
    else:
        click.echo(f"Commitment: {opening.commitment}\nKeep {output} secret: it holds the model.")
