"""`covey seal`: commit to labelled data once, to prove models' metrics on it later."""

import json
from pathlib import Path
from typing import Any

import click

from covey.client.cli import standalone as shared
from covey.client.cli.options import EXISTING_FILE, FILE, json_option, label_options
from covey.client.standalone.model import Model
from covey.client.standalone.sealed.seal import seal
from covey.prover.kzg.srs_file import load_srs


def _names(_context: object, _option: object, texts: tuple[str, ...]) -> list[str]:
    """The names in these texts, each of which may hold several with commas between them."""
    return [name.strip() for name in texts[0].split(",")] if len(texts) == 1 else list(texts)


@click.command("seal")
@shared.data_argument
@click.option("--model", "model_file", required=True, type=EXISTING_FILE, help="An ONNX model.")
@shared.srs_option
@click.option("--output", "-o", required=True, type=FILE, help="The seal to write.")
@label_options
@click.option(
    "--classes", multiple=True, callback=_names, help="The names of the model's outputs: a,b,c."
)
@click.option("--ignore", multiple=True, callback=_names, help="A table's columns to leave out.")
@click.option("--largest", type=float, help="A public bound on the size of a number's labels.")
@shared.scaled_option
@json_option
def command(
    data: Path, model_file: Path, srs_file: Path, output: Path, as_json: bool, **options: Any
) -> None:
    """Commit to the labelled DATA, and print the commitment.

    The model gives only the form of the inputs, so the seal serves later models too.
    Publish the commitment. Keep the seal secret, and give it to `covey evaluate`.
    """
    made = seal(data, Model.from_onnx(model_file), load_srs(srs_file), output, **options)
    if as_json:
        result = {"data_commitment": made.commitment, "seal": str(output)}
        click.echo(json.dumps(result | shared.data_facts(made.public.form)))
        return
    shared.echo_data(made.public.form)
    click.echo(f"Data commitment: {made.commitment}")
    click.echo(f"Keep {output} secret, and keep it with the data: neither can be made again.")
