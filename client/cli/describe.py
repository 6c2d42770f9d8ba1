"""`covey describe`: a summary of a site's table, from which an organizer builds the schema."""

from pathlib import Path

import click
import numpy as np

from covey.client.cli.options import EXISTING_FILE, FILE, FOLDER, label_options
from covey.client.data.examples import DataError
from covey.client.data.labels import Label
from covey.client.data.names import listed
from covey.client.data.percentiles import FEWEST_ROWS
from covey.client.data.summary import summarise
from covey.client.project.config import DataSettings
from covey.client.project.data import read_source
from covey.client.project.folder import CONFIG_NAME, Project
from covey.prover.tallies.task import TaskKind


@click.command()
@click.argument("data", type=EXISTING_FILE)
@click.option("--output", "-o", type=FILE, help="The file to write.  [default: standard output]")
@label_options
@click.option("--ignore", metavar="COLUMN", multiple=True, help="A column to say nothing of.")
@click.option(
    "--project",
    "-C",
    "folder",
    type=FOLDER,
    help="Take [data] from this folder's covey.toml.  [default: this folder, if it has one]",
)
def command(
    data: Path,
    output: Path | None,
    task: str | None,
    label: Label,
    time: str | None,
    ignore: tuple[str, ...],
    folder: Path | None,
) -> None:
    """Summarise the table DATA for an organizer: its columns, categories and coarse ranges.

    Nothing in the summary rests on fewer than ten rows. Read it, and then send it yourself.
    """
    has_project = folder is not None or Path(CONFIG_NAME).is_file()
    own = Project.load(folder or Path()).config.data if has_project else DataSettings()
    given = {"task": task, "label": label, "time": time, "ignore": (*own.ignore, *ignore)}
    settings = own.model_copy(update={key: value for key, value in given.items() if value})
    if not settings.label:
        raise DataError("name the column of labels with --label, or under [data] in covey.toml")
    if output and output.exists() and output.samefile(data):
        raise DataError(f"the summary would replace {data}; give it a name of its own")
    raw = read_source(settings, data)
    summary = summarise(raw)
    if output:
        output.write_text(summary.text(), encoding="utf-8")
        click.echo(f"Wrote {output}. Read it, and then send it to the organizer.", err=True)
    else:
        click.echo(summary.text(), nl=False)
    if unused := [column.name for column in summary.columns if column.kind is None]:
        click.echo(
            f"The summary only names {listed(unused)}: free text, or under {FEWEST_ROWS} filled "
            "cells. --ignore leaves out a column's name too.",
            err=True,
        )
    if raw.kind is TaskKind.CLASS and (
        rare := sorted({*np.unique(raw.required_labels()).tolist()} - {*summary.labels[0].counts})
    ):
        click.echo(
            f"The summary leaves out the class {listed(rare)}, of under {FEWEST_ROWS} rows. Unless "
            "another site has more, the organizer must name all classes in [data] classes.",
            err=True,
        )
