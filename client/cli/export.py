"""`covey export`: a party's model, for use elsewhere."""

import json
from pathlib import Path

import click

from covey.client.cli.options import PATH, json_option, project_options
from covey.client.project.folder import Project
from covey.client.run.export import export


@click.command()
@project_options
@click.option("--out", "-o", type=PATH, default="export", show_default=True, help="A folder.")
@json_option
def command(project: Project, out: Path, as_json: bool) -> None:
    """Write this party's latest scored model, or a relay's accepted one, as safetensors and ONNX.

    The party may be running.
    """
    exported = export(project, out)
    files, score, interval = list(map(str, exported.files)), exported.score, exported.interval
    if as_json:
        facts = {"score": score, "score_interval": interval, "files": files}
        click.echo(json.dumps(exported.origin | facts))
        return
    scored = "" if score is None else f", with a verified score of {score:.3f}"
    if interval:
        scored += f" (95% interval: {interval[0]:.3f} to {interval[1]:.3f})"
    click.echo(f"Wrote {' and '.join(files)}: the model of round {exported.round}{scored}.")
