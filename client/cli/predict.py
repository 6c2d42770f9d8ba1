"""`covey predict`: an exported model's answers for raw data."""

from pathlib import Path

import click

from covey.client.cli.options import EXISTING, FILE
from covey.client.exports.predicting import predict


@click.command()
@click.argument("export", type=EXISTING)
@click.argument("data", type=EXISTING)
@click.option("--out", "-o", type=FILE, required=True, help="The CSV file to write.")
@click.option("--keep", metavar="COLUMN", multiple=True, help="Repeat this column, such as an id.")
@click.option("--encoder", help="The encoder's folder or function, if it is not on the hub.")
@click.option(
    "--as-recorded", metavar="COLUMN", multiple=True, help="Take this column though it looks wrong."
)
def command(
    export: Path,
    data: Path,
    out: Path,
    keep: tuple[str, ...],
    encoder: str | None,
    as_recorded: tuple[str, ...],
) -> None:
    """Answer for DATA with the model that `covey export` wrote into the folder EXPORT.

    DATA is a table, a folder of images or an array file, as a party's is. It needs no labels.
    """
    if out.exists():
        raise click.ClickException(f"{out} exists, and is never overwritten")
    answers = predict(export, data, keep=keep, encoder=encoder, as_recorded=as_recorded)
    answers.save(out)
    count = len(answers.predictions)
    click.echo(f"Wrote {count:,} answer{'s' * (count != 1)} to {out}.")
