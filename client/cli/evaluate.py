"""`covey evaluate`: prove a model's metrics on sealed data, showing neither."""

import json
from pathlib import Path

import click

from covey.client.cli import standalone as shared
from covey.client.cli.options import EXISTING_FILE, FILE, json_option, label_options
from covey.client.data.labels import Label
from covey.client.standalone.model import Model
from covey.client.standalone.opening import Opening
from covey.client.standalone.sealed.evaluating import evaluate
from covey.client.standalone.sealed.seal import Seal
from covey.prover.kzg.srs_file import load_srs


@click.command("evaluate")
@shared.model_argument
@shared.data_argument
@click.option(
    "--seal", "seal_file", required=True, type=EXISTING_FILE, help="The file from `covey seal`."
)
@shared.srs_option
@shared.opening_option
@click.option("--output", "-o", required=True, type=FILE, help="The proof to write.")
@label_options
@json_option
def command(
    model_file: Path,
    data: Path,
    seal_file: Path,
    srs_file: Path,
    opening_file: Path | None,
    output: Path,
    task: str | None,
    label: Label,
    time: str | None,
    as_json: bool,
) -> None:
    """Prove the metrics of the ONNX MODEL on the sealed DATA.

    Without --opening, the model is quantised for DATA and gets a new commitment.
    The seal knows its task and its columns.
    """
    shared.protect(output)
    model, srs, seal = Model.from_onnx(model_file), load_srs(srs_file), Seal.load(seal_file)
    form = seal.public.form
    if task not in (None, form.target.kind):
        raise click.ClickException(f"the seal's task is {form.target.kind}, not {task}")
    opening = Opening.load(opening_file, srs) if opening_file else None
    done = evaluate(model, data, seal, srs, opening, label=label, time=time)
    proof = done.proof
    proof.save(output)
    if done.clipped_inputs:
        shared.warn(
            f"{done.clipped_inputs} of {form.examples} inputs lie outside the model's range, "
            "and were clipped to it"
        )
    if as_json:
        result = {
            "metrics": proof.metrics,
            "float_metrics": done.float_metrics,
            "examples": form.examples,
            "commitment": proof.model.commitment,
            "data_commitment": seal.commitment,
            "clipped_inputs": done.clipped_inputs,
            "evaluations": done.evaluations,
            "proof_bytes": len(proof.messages),
        }
        click.echo(json.dumps(result))
        return
    for name, value in proof.metrics.items():
        unrounded = done.float_metrics[name]
        beside = "" if unrounded is None else f" (before quantisation {unrounded:.4f})"
        click.echo(f"{name}: {shared.metric_text(value, form.examples)}{beside}")
    click.echo(f"Commitment: {proof.model.commitment}\nData commitment: {seal.commitment}")
    click.echo(
        f"Wrote {output}. This is evaluation {done.evaluations:,} of the seal; "
        "each one that you hand out tells a little about the records."
    )
