"""Images and texts as an encoder takes them, each known by its hash and opened only if needed."""

import hashlib
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from covey.client.data.examples import DataError
from covey.client.data.images import open_image
from covey.client.data.layout import channels_first
from covey.client.encoders.encoder import Modality


@dataclass(frozen=True)
class EncoderInputs:
    """`open` gives the input at a place. Those of like `lengths` share a batch, to save padding."""

    modality: Modality
    keys: list[bytes]
    open: Callable[[int], Any]
    lengths: Sequence[int] | None = None

    @classmethod
    def of_texts(cls, texts: Sequence[str]) -> Self:
        """Texts, in one form whichever system saved their accents and line ends."""
        tidy = [unicodedata.normalize("NFC", text).replace("\r\n", "\n").strip() for text in texts]
        keys = [hashlib.sha256(b"text " + text.encode()).digest() for text in tidy]
        return cls("text", keys, tidy.__getitem__, [*map(len, tidy)])

    @classmethod
    def of_files(cls, paths: Sequence[str]) -> Self:
        def key(path: str) -> bytes:
            with Path(path).open("rb") as file:
                return hashlib.file_digest(file, lambda: hashlib.sha256(b"file ")).digest()

        return cls("images", [*map(key, paths)], lambda at: open_image(paths[at]).convert("RGB"))

    @classmethod
    def of_pixels(cls, values: NDArray[Any], origin: str) -> Self:
        pixels = channels_first(values)
        if pixels.dtype != np.uint8 or pixels.ndim != 4 or pixels.shape[1] not in (1, 3):
            raise DataError(
                f"{origin} has {values.dtype} examples of shape {values.shape[1:]}, but an encoder "
                "takes grey or RGB images of uint8, a folder of images, or a table's text"
            )
        start = f"pixels {pixels.shape[1:]}".encode()
        keys = [hashlib.sha256(start + image.tobytes()).digest() for image in pixels]

        def image_at(place: int) -> Image.Image:
            coloured = np.broadcast_to(pixels[place], (3, *pixels.shape[2:]))
            return Image.fromarray(coloured.transpose(1, 2, 0))

        return cls("images", keys, image_at)


def trial_inputs(modality: Modality) -> list[Any]:
    """Fixed, public inputs on which encoders are compared."""
    if modality == "text":
        return ["The café's 2 clocks aren't SLOW; one is 3.5% fast!", "Good, bad or neither? " * 9]
    row, column, channel = np.indices((96, 128, 3))
    patterns = (row * column + 80 * channel, (row // 12 + column // 16 * (channel + 1)) * 50)
    return [Image.fromarray((pattern % 256).astype(np.uint8)) for pattern in patterns]
