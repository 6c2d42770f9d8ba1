"""`covey status`: where a federation stands."""

import json
from dataclasses import asdict
from datetime import UTC, datetime

import click

from covey.client.cli.options import json_option, project_options
from covey.client.federation.commands import Progress
from covey.client.project.folder import Project
from covey.client.run.observer import watch


@click.command()
@project_options
@json_option
def command(project: Project, as_json: bool) -> None:
    """Show the round, its phase and deadline, who is awaited, and the scores. Needs no key."""
    observer = watch(project)
    progress = observer.status()
    facts = {"contract": observer.address, "protocol": observer.protocol, **asdict(progress)}
    facts |= facts.pop("details")
    if as_json:
        click.echo(json.dumps(facts))
        return
    del facts["time"], facts["over"]
    facts["deadline"] = _deadline(progress)
    facts["scores"] = [f"{who}  {its:.3f}" for who, its in progress.scores.items()] or "none yet"
    width = max(map(len, facts)) + 2
    for name, value in facts.items():
        lines = (value or ["nobody"]) if isinstance(value, list) else [value]
        click.echo(name.replace("_", " ").ljust(width) + f"\n{'':{width}}".join(map(str, lines)))


def _deadline(progress: Progress) -> str:
    if progress.deadline is None:
        return "none"
    moment = datetime.fromtimestamp(progress.deadline, UTC)
    return f"{moment:%Y-%m-%d %H:%M:%S} UTC ({progress.time_left})"
