"""`covey inspect`: a model's layers, and what proving it takes."""

import json
from dataclasses import asdict
from pathlib import Path

import click

from covey.client.cli import standalone as shared
from covey.client.cli.options import json_option
from covey.client.standalone.description import describe_layers
from covey.client.standalone.inspection import inspect
from covey.client.standalone.model import Model
from covey.client.standalone.proof import Proof, is_proof_file


@click.command("inspect")
@shared.model_argument
@click.option("--batch-size", type=click.IntRange(1), help="The batch to estimate for [256].")
@json_option
def command(model_file: Path, batch_size: int | None, as_json: bool) -> None:
    """Show the ONNX MODEL's layers, the set-up that it needs, and its gas.

    For a proof in place of MODEL, show the architecture that it is about.
    """
    if is_proof_file(model_file):
        _show_proof(Proof.load(model_file), as_json)
        return
    found = inspect(Model.from_onnx(model_file), batch_size)
    if as_json:
        click.echo(json.dumps(asdict(found)))
        return
    shared.echo_layers(found.input_shape, found.layers)
    click.echo(
        f"\n{found.parameters:,} parameters, {found.classes} classes.\n"
        f"A batch of {found.batch_size:,} needs a set-up of power {found.setup_power} "
        f"and about {found.gas:,} gas. A smaller set-up costs more gas.\n"
        f"The largest batch that fits a transaction has {found.largest_batch:,} inputs."
    )


def _show_proof(proof: Proof, as_json: bool) -> None:
    model, facts = proof.model, shared.proof_architecture(proof)
    if as_json:
        stated = {"commitment": model.commitment, "examples": len(proof.outputs)}
        click.echo(json.dumps(facts | stated | {"format_version": proof.version}))
        return
    shared.echo_layers(model.input_format.shape, describe_layers(model.architecture))
    click.echo(
        f"\n{facts['parameters']:,} parameters, {facts['classes']} classes, "
        f"{len(proof.outputs):,} inputs, format version {proof.version}.\n"
        f"Commitment: {model.commitment}\n"
        "This is what the file says; `covey verify` checks it."
    )
