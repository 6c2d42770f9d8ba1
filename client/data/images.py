"""Folders of images: one sub-folder per class, or images alone where there are no labels."""

import logging
import math
import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from covey.client.data.examples import DataError, RawData, check_size
from covey.client.data.names import listed

MAX_PIXELS = 1 << 26  # of one image

_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}
_BESIDE_IMAGES = {"", ".txt", ".md", ".csv", ".json", ".xml", ".db", ".ini"}
_SPLITS = {"train", "training", "val", "valid", "validation", "test", "testing"}
_SIXTEEN_BITS = re.compile(r";16[BLN]|I;16|65535")  # in what Pillow tells its decoder
_FEWEST_LEVELS = 64

logger = logging.getLogger(__name__)


def read_images(folder: Path, shape: tuple[int, ...] | None = None) -> RawData:
    """Read a folder of images. Given (channels, height, width), they are converted to that."""
    paths, labels = labelled_images(folder)
    if shape is None or len(shape) != 3 or shape[0] not in (1, 3):
        values = _in_own_shape(paths, folder)
    else:
        values = _room_for(len(paths), shape, folder)
        for place, path in enumerate(paths):
            values[place] = _pixels(open_image(path), shape)
    return RawData(values, labels, None, str(folder))


def labelled_images(folder: Path) -> tuple[list[str], NDArray[np.str_] | None]:
    """The images' paths, and their classes if they lie in sub-folders.

    The paths are text, since a `Path` takes as much memory as a small image.
    """
    paths, left_out = _sort_out(folder)
    if left_out:
        others = listed((os.path.relpath(path, folder) for path in left_out), 5)
        logger.warning("%s: leaving out what is hidden or no image: %s.", folder, others)
    start = len(f"{folder}{os.sep}")
    parts = (path[start:].partition(os.sep) for path in paths)
    classes = [sys.intern(first) if rest else "" for first, _, rest in parts]
    if not any(classes):
        return paths, None
    if not all(classes):
        raise DataError(f"{paths[classes.index('')]} is in no class's folder")
    names = sorted(set(classes))
    if len(names) > 1 and {name.lower() for name in names} <= _SPLITS:
        raise DataError(f"{folder} holds {listed(names)}, which are no classes; name one of them")
    return paths, np.array(classes)


def image_files(folder: Path) -> list[Path]:
    """The images in the order in which they are read."""
    return [*map(Path, _sort_out(folder)[0])]


def open_image(path: str) -> Image.Image:
    """An image at its own size, upright, in 8 bits, and either grey or RGB."""
    with _opened(path) as image:
        is_deep = any(_SIXTEEN_BITS.search(str(tile[3])) for tile in getattr(image, "tile", ()))
        ImageOps.exif_transpose(image, in_place=True)
        # What lies under a transparent pixel is arbitrary: a drawing would be read as all black.
        if image.has_transparency_data and any(image.convert("RGBA").histogram()[768:-1]):
            raise DataError(f"{path} has transparent pixels; give it a background")
        mode = "L" if Image.getmodebase(image.mode) == "L" else "RGB"
        return (_upper_bytes(image, path) if is_deep else image).convert(mode)


def _sort_out(folder: Path) -> tuple[list[str], list[str]]:
    """The folder's images, and what else it holds."""
    images, others, foreign = list[str](), list[str](), list[str]()
    for text in _walk(str(folder), [folder.resolve()], {}):
        path = Path(text)
        if _is_hidden(path) or (not path.is_file() and path.exists()):
            others.append(text)
        # A broken link is an image that is missing.
        elif path.suffix.lower() in _SUFFIXES or not path.exists() or _starts_as_image(text):
            images.append(text)
        else:
            (others if path.suffix.lower() in _BESIDE_IMAGES else foreign).append(text)
    if not images:
        raise DataError(f"{folder} holds neither images nor IDX files")
    if foreign:
        raise DataError(f"{foreign[0]} is in none of the image formats {', '.join(_FORMATS)}")
    return images, others


def _walk(folder: str, way: list[Path], seen: dict[Path, Path]) -> Iterator[str]:
    """Every file, through links too, and the folders that are hidden, empty or links back up."""
    for name in sorted(os.listdir(folder)):  # noqa: PTH208
        path = Path(text := f"{folder}{os.sep}{name}")
        is_closed = _is_hidden(path) or not path.is_dir() or not any(path.iterdir())
        if is_closed or any(above.is_relative_to(path.resolve()) for above in way):
            yield text
        elif (first := seen.setdefault(path.resolve(), path)) != path:
            raise DataError(f"{path} and {first} are one folder; its images would count twice")
        else:
            yield from _walk(text, [*way, path.resolve()], seen)


def _is_hidden(path: Path) -> bool:
    return path.name.startswith((".", "__MACOSX"))


def _starts_as_image(path: str) -> bool:
    try:
        with _opened(path):
            return True
    except DataError as error:
        return not isinstance(error.__cause__, UnidentifiedImageError)


def _in_own_shape(paths: list[str], folder: Path) -> NDArray[np.uint8]:
    """The pixels of images that all have one size. They are grey unless one is in colour."""
    with _opened(paths[0]) as header:
        check_size(len(paths) * math.prod(header.size), folder)
    width, height = size = open_image(paths[0]).size
    values = _room_for(len(paths), (1, height, width), folder)
    for place, path in enumerate(paths):
        image = open_image(path)
        if image.size != size:
            raise DataError(
                f"{paths[0]} is {width} by {height} but {path} is {image.width} by "
                f"{image.height}; resize the images to one size"
            )
        if image.mode == "RGB" and values.shape[1] == 1:
            grey, values = values, _room_for(len(paths), (3, height, width), folder)
            values[:place] = grey[:place]
            del grey
        values[place] = _pixels(image, values.shape[1:])
    return values


def _room_for(count: int, shape: tuple[int, ...], folder: Path) -> NDArray[np.uint8]:
    check_size(count * math.prod(shape), folder)
    return np.empty((count, *shape), np.uint8)


@contextmanager
def _opened(path: str) -> Iterator[Image.Image]:
    """The image with only its header read."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=_FORMATS) as image:
            _check(image, path)
            yield image
    except Image.DecompressionBombError:
        raise DataError(f"{path} has over {MAX_PIXELS:,} pixels") from None
    except DataError:
        raise
    except Exception as error:  # Pillow's readers share no narrower base class.
        raise DataError(f"{path} cannot be read as an image: {error!r:.200}") from error


def _check(image: Image.Image, path: str) -> None:
    if math.prod(image.size) > MAX_PIXELS:
        raise DataError(f"{path} has over {MAX_PIXELS:,} pixels")
    if image.mode in ("I", "F"):
        # Pillow would clip such pixels to 255, turning most of a scan white.
        raise DataError(f"{path} has more than 8 bits a channel; save such images as .npz")
    # A camera's JPEG may carry previews as further frames.
    if getattr(image, "is_animated", False) and image.format != "MPO":
        raise DataError(f"{path} holds several images; save each in a file of its own")


def _pixels(image: Image.Image, shape: tuple[int, ...]) -> NDArray[np.uint8]:
    channels, height, width = shape
    fitted = image.convert("L" if channels == 1 else "RGB").resize((width, height))
    return np.asarray(fitted).reshape(height, width, channels).transpose(2, 0, 1)


def _upper_bytes(image: Image.Image, path: str) -> Image.Image:
    """A 16-bit image in 8 bits. Pillow has done that already, unless the image is grey."""
    is_grey = image.mode.startswith("I")
    pixels = (np.asarray(image) >> 8).astype(np.uint8) if is_grey else np.asarray(image)[..., :3]
    # Scanners and microscopes often fill only 10 or 12 of the 16 bits.
    if (levels := int(np.ptp(pixels)) + 1) < _FEWEST_LEVELS:
        raise DataError(
            f"{path} has more than 8 bits a channel, and only {levels} levels would be left of "
            "it; stretch such images to the full 16 bits, or save them as .npz"
        )
    return Image.fromarray(pixels)
