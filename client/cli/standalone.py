"""What `commit`, `prove`, `verify` and `inspect` share."""

from collections.abc import Sequence
from pathlib import Path

import click

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, path_type=Path)

model_argument = click.argument("model_file", metavar="MODEL", type=FILE)
data_argument = click.argument("data", type=click.Path(exists=True, path_type=Path))
srs_option = click.option("--srs", "srs_file", required=True, type=FILE, help="The set-up file.")
label_option = click.option("--label", help="A column of a table that is no input.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")


def echo_predictions(predictions: Sequence[int], names: Sequence[str] | None) -> None:
    words = (repr(names[at]) if names and at < len(names) else str(at) for at in predictions)
    click.echo(f"Predictions: {' '.join(words)}")


def warn(text: str) -> None:
    click.echo(f"Warning: {text}", err=True)
