"""What `commit`, `prove`, `verify` and `inspect` share."""

from collections.abc import Sequence
from pathlib import Path

import click

from covey.client.cli.options import EXISTING_FILE

model_argument = click.argument("model_file", metavar="MODEL", type=EXISTING_FILE)
data_argument = click.argument("data", type=click.Path(exists=True, path_type=Path))
srs_option = click.option(
    "--srs", "srs_file", required=True, type=EXISTING_FILE, help="The set-up file."
)
label_option = click.option("--label", help="A column of a table that is no input.")


def echo_predictions(predictions: Sequence[int], names: Sequence[str] | None) -> None:
    words = (repr(names[at]) if names and at < len(names) else str(at) for at in predictions)
    click.echo(f"Predictions: {' '.join(words)}")


def warn(text: str) -> None:
    click.echo(f"Warning: {text}", err=True)
