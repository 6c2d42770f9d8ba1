"""`covey prove`: prove how a model classifies a batch, without showing its weights."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import click

from covey.client.cli import standalone as shared
from covey.client.cli.options import FILE, json_option
from covey.client.standalone.agreement import TOLERATED_SHARE
from covey.client.standalone.model import Model
from covey.client.standalone.opening import Opening
from covey.client.standalone.proving import (
    Fidelity,
    commit_quantised,
    fidelity,
    prove,
    quantised,
    require_classes,
)
from covey.prover.kzg.srs_file import load_srs
from covey.prover.proof.warm_up import warm_up


@click.command("prove")
@shared.model_argument
@shared.data_argument
@shared.srs_option
@click.option("--output", "-o", required=True, type=FILE, help="The proof to write.")
@shared.opening_option
@shared.label_option
@shared.scaled_option
@json_option
def command(
    model_file: Path,
    data: Path,
    srs_file: Path,
    output: Path,
    opening_file: Path | None,
    label: str | None,
    scaled: bool | None,
    as_json: bool,
) -> None:
    """Prove the class that the ONNX MODEL gives each input of DATA.

    Without --opening, the model is quantised for DATA and gets a new commitment.
    """
    shared.protect(output)
    model, srs = Model.from_onnx(model_file), load_srs(srs_file)
    opening = Opening.load(opening_file, srs) if opening_file else None
    if opening and not opening.is_of(model):
        raise click.ClickException(f"{opening_file} opens another model than {model_file}")
    input_format = opening.public.input_format if opening else model.input_format
    require_classes(input_format)
    x = input_format.read(data, label, scaled)
    shared.note_scaling(x)
    warm_up(srs)  # so that compiling and loading kernels stay out of the time
    seconds: list[float] = []
    if opening is None:
        integers = quantised(model, x)
        with _timed(seconds):
            opening = commit_quantised(model, integers, srs, len(x))
    with _timed(seconds):
        proof = prove(opening, x, srs)
    proof.save(output)

    found = fidelity(opening, x, proof)
    _warn_of_changes(found, len(x))
    result = {
        "predictions": proof.predictions,
        "commitment": opening.commitment,
        "proof_bytes": len(proof.messages),
        "prove_seconds": sum(seconds),
    }
    if as_json:
        click.echo(json.dumps(result | asdict(found)))
        return
    schema = input_format.schema
    shared.echo_predictions(proof.predictions, schema.classes if schema else None)
    click.echo(f"Commitment: {opening.commitment}")
    click.echo(f"Quantisation changed {found.changed_predictions} of {len(x)} predictions.")
    click.echo(f"Proved in {sum(seconds):.2f} s: {len(proof.messages):,} bytes, in {output}.")


@contextmanager
def _timed(seconds: list[float]) -> Iterator[None]:
    start = time.perf_counter()
    yield
    seconds.append(time.perf_counter() - start)


def _warn_of_changes(found: Fidelity, count: int) -> None:
    if found.clipped_inputs or found.saturated_inputs:
        shared.warn(
            f"of {count} inputs, {found.clipped_inputs} lie outside the range that the model was "
            f"committed for, and {found.saturated_inputs} saturate a layer; "
            f"{found.changed_predictions} predictions differ from the float model's"
        )
    if found.clear_changes > TOLERATED_SHARE * count:
        shared.warn(
            f"the committed model differs from the float model on {found.clear_changes} of {count} "
            "inputs, near-ties aside. The proof is of the committed model's classes; for the float "
            "model's, commit again on data like this"
        )
