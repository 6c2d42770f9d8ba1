"""`covey export`: a party's model, for use elsewhere."""

import json
from pathlib import Path

import click

from covey.client.base.keys import key_address
from covey.client.chain.manifest import read_manifest
from covey.client.cli.options import PATH, json_option, project_options
from covey.client.project.folder import Project
from covey.client.project.manifest import Manifest
from covey.client.run.protocols import commands_of


@click.command()
@project_options
@click.option("--out", "-o", type=PATH, default="export", show_default=True, help="A folder.")
@json_option
def command(project: Project, out: Path, as_json: bool) -> None:
    """Write this party's latest scored model, or a relay's accepted one, as safetensors and ONNX.

    The party may be running.
    """
    account = key_address(project.key_file)
    chain, address = project.federation()
    manifest = Manifest.decode(read_manifest(chain, address))
    commands = commands_of(manifest.protocol)
    model = commands.final_model(project, chain, address, account, project.state_path(account))
    from covey.client.run.export import ModelCard, export_model

    origin = {
        "chain_id": chain.chain_id,
        "contract": address,
        "round": model.round,
        "party": account,
    }
    files = export_model(model.module, ModelCard(manifest.data, model.score, origin), out)
    if as_json:
        click.echo(json.dumps({**origin, "score": model.score, "files": list(map(str, files))}))
        return
    score = "" if model.score is None else f", with a verified score of {model.score:.3f}"
    click.echo(f"Wrote {' and '.join(map(str, files))}: the model of round {model.round}{score}.")
