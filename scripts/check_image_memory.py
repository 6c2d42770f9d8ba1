"""Measure the memory that a folder of small JPEG files takes, from reading to a round of training.

Usage: python -m scripts.check_image_memory [--images 100000]
"""

import io
import resource
import sys
import tempfile
from pathlib import Path

import click
import numpy as np
from PIL import Image

from covey.client.data.schema import fit_schema
from covey.client.data.sources import read_data
from covey.client.training.networks import build_network
from covey.client.training.settings import TrainingSettings
from covey.client.training.train import train

SHAPE, CLASSES, ALLOWED = (32, 32, 3), 10, 1.5
_DIFFERENT = 100


def write_images(folder: Path, count: int) -> Path:
    rng, files = np.random.default_rng(0), []
    for _ in range(_DIFFERENT):
        Image.fromarray(rng.integers(256, size=SHAPE, dtype=np.uint8)).save(
            file := io.BytesIO(), "JPEG"
        )
        files.append(file.getvalue())
    for label in range(CLASSES):
        (folder / str(label)).mkdir(parents=True)
        for number in range(label, count, CLASSES):
            (folder / f"{label}/{number}.jpg").write_bytes(files[number % _DIFFERENT])
    return folder


def peak_after_training(folder: Path) -> int:
    """The most bytes that this process has held, once it has read and trained on the folder."""
    raw = read_data(folder)
    schema = fit_schema(raw)
    module = build_network("linear", schema.shape, CLASSES, seed=0)
    train(module, schema.apply(raw), TrainingSettings(epochs=1))
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


@click.command()
@click.option("--images", default=100_000, show_default=True)
def main(images: int) -> None:
    with tempfile.TemporaryDirectory(prefix="covey-images-") as scratch:
        fixed = peak_after_training(write_images(Path(scratch, "few"), _DIFFERENT))
        peak = peak_after_training(write_images(Path(scratch, "many"), images))
    pixels = images * int(np.prod(SHAPE))
    click.echo(
        f"{pixels / 1e6:.0f} MB of pixels took {(peak - fixed) / 1e6:.0f} MB above the "
        f"{fixed / 1e6:.0f} MB of {_DIFFERENT} images: {(peak - fixed) / pixels:.2f} times"
    )
    if peak - fixed > ALLOWED * pixels:
        raise click.ClickException(f"that is over {ALLOWED} times")


if __name__ == "__main__":
    main()
