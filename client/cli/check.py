"""`covey check`: whether a site is ready to join."""

import json
from dataclasses import asdict
from functools import partial
from pathlib import Path

import click

from covey.client.cli.options import json_option, project_options
from covey.client.cli.party import party_options
from covey.client.cli.passphrase import load_key, passphrase_option
from covey.client.project.folder import Project
from covey.client.run.check import check_site


@click.command()
@project_options
@passphrase_option
@party_options
@json_option
def command(project: Project, passphrase_file: Path | None, as_json: bool) -> None:
    """Check this site's chain, key, funds, data, set-up and reachability. Nothing goes on chain."""
    results = []
    for result in check_site(project, partial(load_key, project.key_file, passphrase_file)):
        results.append(result)
        click.echo(f"{result.topic:14}{result.outcome:9}{result.detail}", err=as_json)
    failed = [result.topic for result in results if result.outcome == "failed"]
    if as_json:
        click.echo(json.dumps({"ready": not failed, "checks": [*map(asdict, results)]}))
    if failed:
        raise click.ClickException(f"this site is not ready: see {', '.join(failed)}")
