"""Folders of images: one sub-folder per class, or images alone where there are no labels."""

import math
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from covey.client.data.examples import DataError, RawData, check_size

_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}
_BESIDE_IMAGES = {"", ".txt", ".md", ".csv", ".json", ".xml", ".db", ".ini"}


def read_images(folder: Path, shape: tuple[int, ...] | None = None) -> RawData:
    """With a shape of (channels, height, width), images are converted and resized to it."""
    paths = _image_files(folder)
    classes = [path.relative_to(folder).parts[:-1][:1] for path in paths]
    if any(classes) and not all(classes):
        raise DataError(f"{paths[classes.index(())]} is in no class's folder")
    if shape is None or len(shape) != 3 or shape[0] not in (1, 3):
        shape = _common_shape(paths)
    check_size(len(paths) * math.prod(shape), folder)
    values = np.empty((len(paths), *shape), np.uint8)
    for place, path in enumerate(paths):
        values[place] = _pixels(path, shape)
    labels = np.array([name for (name,) in classes]) if any(classes) else None
    return RawData(values, labels, None, str(folder))


def _image_files(folder: Path) -> list[Path]:
    files = [
        path
        for path in sorted([*folder.glob("*"), *folder.glob("*/**/*")])
        if path.is_file()
        and not any(part.startswith((".", "__MACOSX")) for part in path.relative_to(folder).parts)
    ]
    images = [path for path in files if path.suffix.lower() in _SUFFIXES]
    if not images:
        raise DataError(f"{folder} holds neither images nor IDX files")
    for path in files:
        if path.suffix.lower() not in _SUFFIXES | _BESIDE_IMAGES:
            raise DataError(f"{path} is in none of the image formats {', '.join(_FORMATS)}")
    return images


def _common_shape(paths: list[Path]) -> tuple[int, int, int]:
    sizes: dict[tuple[int, int], Path] = {}
    colour = False
    for path in paths:
        image = _open(path)
        sizes.setdefault(image.size, path)
        colour |= Image.getmodebase(image.mode) != "L"
        if len(sizes) > 1:
            described = [f"{each} is {w} by {h}" for (w, h), each in sizes.items()]
            raise DataError(f"{' but '.join(described)}; resize the images to one size")
    width, height = next(iter(sizes))
    return 3 if colour else 1, height, width


def _open(path: Path) -> Image.Image:
    try:
        with Image.open(path, formats=_FORMATS) as image:
            upright = ImageOps.exif_transpose(image)
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise DataError(f"{path} cannot be read as an image: {error}") from error
    if upright.mode.startswith(("I", "F")):
        # Pillow would clip such pixels to 255, turning most of a scan white.
        raise DataError(f"{path} has more than 8 bits a channel; save such images as .npz")
    return upright


def _pixels(path: Path, shape: tuple[int, ...]) -> NDArray[np.uint8]:
    channels, height, width = shape
    image = _open(path).convert("L" if channels == 1 else "RGB").resize((width, height))
    return np.asarray(image).reshape(height, width, channels).transpose(2, 0, 1)
