"""`covey inspect`: a model's layers, what proving it takes, and what a round with it costs."""

import json
import re
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click
from rich.filesize import decimal

from covey.client.cli import standalone as shared
from covey.client.cli.options import PATH, json_option, label_options
from covey.client.standalone.description import LayerSummary, describe_layers
from covey.client.standalone.inspection import inspect
from covey.client.standalone.model import Model
from covey.client.standalone.proof import Proof
from covey.client.standalone.tags import EVALUATION_TAG, PROOF_TAG, tag_of
from covey.coalition.game.bounds import MAX_PARTIES
from covey.prover.limits import MAX_CLASSES

_PARTIES = 3
_SIZE = "{parameters:,} parameters, {classes} classes."
_PROOF = (
    "A batch of {batch_size:,} needs a set-up of power {setup_power} and about {gas:,} gas, "
    "in {proofs:,} proof(s). A smaller set-up costs more gas.\n"
    "A batch of more than {largest_batch:,} is proved in slices."
)


def _shape(_context: click.Context, _option: object, text: str | None) -> tuple[int, ...] | None:
    if text and not re.fullmatch(r"[1-9]\d{0,8}([,x][1-9]\d{0,8}){0,2}", text):
        raise click.BadParameter("give the features, as 30, or an image's sizes, as 1,28,28")
    return tuple(map(int, re.split("[,x]", text))) if text else None


@click.command("inspect")
@click.argument("target", required=False, type=click.Path(exists=True, path_type=Path))
@click.option("--project", "-C", "folder", type=PATH, help="The folder with covey.toml.")
@click.option("--batch-size", type=click.IntRange(1), help="[default: the project's, or up to 256]")
@click.option("--parties", type=click.IntRange(2, MAX_PARTIES), help=f"[default: {_PARTIES}]")
@click.option("--data", type=click.Path(exists=True, path_type=Path), help="One party's data.")
@label_options
@click.option("--shape", callback=_shape, help="Without data: one input's, as 30 or 1,28,28.")
@click.option("--classes", type=click.IntRange(2, MAX_CLASSES), help="Without data: how many.")
@click.option("--examples", type=click.IntRange(2), help="How many a party trains on.")
@json_option
def command(target: Path | None, batch_size: int | None, as_json: bool, **options: Any) -> None:
    """Show a model's layers and what it costs. TARGET is a project (by default this folder),
    a model.py, an ONNX file or a proof.

    For a project or a model.py, one party's round is run on this machine, without a chain.
    """
    if target is None or target.is_dir() or target.suffix == ".py":
        facts = _inspect_project(target, batch_size, **options)
    elif any(options.values()):
        raise click.UsageError(f"for {target.name}, the only options are --batch-size and --json")
    elif tag_of(target) in (PROOF_TAG, EVALUATION_TAG):
        _show_proof(target, as_json)
        return
    else:
        facts = asdict(inspect(Model.from_onnx(target), batch_size))
    if as_json:
        click.echo(json.dumps(facts))
        return
    if "layers" in facts:
        shared.echo_layers(facts["input_shape"], [LayerSummary(**one) for one in facts["layers"]])
        click.echo(f"\n{_SIZE}\n{_PROOF}".format_map(facts))
    else:
        click.echo(_SIZE.format_map(facts))
    if "round" in facts:
        _show_round(facts["round"])


def _inspect_project(
    target: Path | None,
    batch_size: int | None,
    folder: Path | None,
    parties: int | None,
    data: Path | None,
    task: str | None,
    label: str | tuple[str, ...] | None,
    time: str | None,
    **inputs: Any,
) -> dict[str, Any]:
    from covey.client.project.folder import Project
    from covey.client.simulation.costs.project import inspect_project, project_with
    from covey.client.simulation.costs.trial import Trial

    if target and target.is_dir() and folder:
        raise click.UsageError("name the project once: as TARGET or with -C")
    if data and (inputs["shape"] or inputs["classes"]):
        raise click.UsageError("--data gives the shape and the classes; leave those options out")
    if target and not target.is_dir():
        project = project_with(target, folder)
    else:
        project = Project.load(target or folder or Path())
    if data and project.config.party.labels:
        raise click.UsageError("party.labels holds the labels of party.data, and not of --data")
    overrides: dict[str, Any] = {"party.data": data, "exchange.test_inputs": batch_size}
    overrides |= {"data.task": task, "data.label": label, "data.time": time}
    return inspect_project(Trial.of(project.overridden(overrides), **inputs), parties or _PARTIES)


def _show_round(cost: dict[str, Any]) -> None:
    def listed(figures: dict[str, Any], form: Callable[[Any], str]) -> str:
        return ", ".join(f"{name.replace('_', ' ')} {form(one)}" for name, one in figures.items())

    method = cost["method"]
    click.echo(
        f"\nOne round of {cost['parties']:,} parties, for a party with {cost['examples']:,} "
        f"examples and {cost['peers']:,} peers:\n"
        f"Gas:      {listed(cost['gas'], '{:,}'.format)}\n          ({method['gas']})\n"
        f"Time:     {listed(cost['seconds'], '{:.2f} s'.format)}\n          ({method['seconds']})\n"
        f"Memory:   {decimal(cost['memory_bytes'])}\n          (measured: this process's peak)\n"
        f"Traffic:  {listed(cost['traffic_bytes'], decimal)}\n          ({method['traffic_bytes']})"
    )


def _show_proof(path: Path, as_json: bool) -> None:
    from covey.client.standalone.sealed.evaluation import Evaluation

    proof = Proof.load(path) if tag_of(path) == PROOF_TAG else Evaluation.load(path)
    if isinstance(proof, Proof):
        stated: dict[str, Any] = {"examples": proof.examples}
    else:
        stated = {"data_commitment": proof.data.commitment, **shared.data_facts(proof.data.form)}
    model, facts = proof.model, shared.proof_architecture(proof)
    if as_json:
        stated |= {"commitment": model.commitment}
        click.echo(json.dumps(facts | stated | {"format_version": proof.version}))
        return
    shared.echo_layers(model.input_format.shape, describe_layers(model.architecture))
    click.echo(
        f"\n{facts['parameters']:,} parameters, {facts['classes']} classes, "
        f"{stated['examples']:,} inputs, format version {proof.version}.\n"
        f"Commitment: {model.commitment}\n"
        "This is what the file says; `covey verify` checks it."
    )
