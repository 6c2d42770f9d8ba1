"""`covey export`: a party's model, for use elsewhere."""

import json
from dataclasses import asdict
from pathlib import Path

import click

from covey.client.cli.options import EXISTING, PATH, json_option, project_options
from covey.client.project.folder import Project
from covey.client.run.export import Exported, export


@click.command()
@project_options
@click.option("--out", "-o", type=PATH, default="export", show_default=True, help="A folder.")
@click.option(
    "--calibrate/--no-calibrate",
    default=None,
    help="Fit probabilities to the party's data.  [default: yes, unless [privacy] is set]",
)
@click.option("--data", type=EXISTING, help="Data to calibrate on, in place of the party's own.")
@json_option
def command(
    project: Project, out: Path, calibrate: bool | None, data: Path | None, as_json: bool
) -> None:
    """Write this party's latest scored model, or a relay's accepted one, as safetensors and ONNX.

    The party may be running.
    """
    exported = export(project, out, calibrated=calibrate, data=data)
    if not as_json:
        echo_exported(exported)
        return
    facts = {
        "score": exported.score,
        "score_interval": exported.interval,
        "site_results": list(map(asdict, exported.results)),
        "calibrated": exported.is_calibrated,
        "files": list(map(str, exported.files)),
        "card": str(exported.card),
    }
    click.echo(json.dumps(exported.origin | facts))


def echo_exported(exported: Exported) -> None:
    files, score, interval = map(str, exported.files), exported.score, exported.interval
    scored = "" if score is None else f", with a verified score of {score:.3f}"
    if interval:
        scored += f" (95% interval: {interval[0]:.3f} to {interval[1]:.3f})"
    click.echo(f"Wrote {' and '.join(files)}: the model of round {exported.round}{scored}.")
    click.echo(f"{exported.card} says how to use it, and what was verified.")
