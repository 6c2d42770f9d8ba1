"""Reading a source of images or text, up to the point where an encoder can take it."""

import logging
import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.client.data.arrays import read_npz
from covey.client.data.encoded import EncoderPin
from covey.client.data.examples import DataError, RawData
from covey.client.data.idx import idx_images
from covey.client.data.images import labelled_images
from covey.client.data.labels import Labelling
from covey.client.data.sources import Source, is_table, read_data, readable
from covey.client.encoders.encoder import Encoder
from covey.client.encoders.features import features_of
from covey.client.encoders.inputs import EncoderInputs
from covey.prover.tallies.task import TaskKind

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Unencoded:
    """Images or texts with their labels, as `RawData` has them. `column` is that of a table."""

    inputs: EncoderInputs
    origin: str
    labels: NDArray[Any] | None = None
    kind: TaskKind = TaskKind.CLASS
    label_columns: tuple[str, ...] = ()
    column: str | None = None

    @classmethod
    def of_pixels(cls, raw: RawData) -> "Unencoded":
        return cls(
            EncoderInputs.of_pixels(raw.values, raw.origin), raw.origin, raw.labels, raw.kind
        )

    def encoded(self, encoder: Encoder, cache: Path | None, pin: EncoderPin | None) -> RawData:
        """The features. Without a pin to be held to, the encoder's own goes with them."""
        if not self.inputs.keys:
            raise DataError(f"{self.origin} has no examples")
        if pin and (pin.column is None) != (self.inputs.modality == "images"):
            wanted = "images" if pin.column is None else "text"
            raise DataError(f"{self.origin} holds {self.inputs.modality}; the model takes {wanted}")
        values, behaviour = features_of(encoder, self.inputs, cache, pin)
        pin = pin or EncoderPin(
            name=encoder.name,
            digest=encoder.digest,
            revision=encoder.revision,
            behaviour=behaviour,
            column=self.column,
        )
        return RawData(
            values, self.labels, None, self.origin, self.kind, self.label_columns, encoder=pin
        )


def read_unencoded(
    source: Source,
    labelling: Labelling,
    labels: Path | None = None,
    column: str | None = None,
    ignore: Collection[str] = (),
) -> Unencoded:
    """A table's text column, a folder's images at their own sizes, or any other source's."""
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    kind = labelling.kind or TaskKind.CLASS
    if path and is_table(path) and not path.is_dir():
        from covey.client.data.tables import read_text  # pandas is slow to import

        with readable(path):
            texts, column, found = read_text(path, labelling, column, ignore)
        logger.info("Read %s texts from %s, column %r.", f"{len(texts):,}", path, column)
        inputs = EncoderInputs.of_texts(texts)
        return Unencoded(inputs, str(path), found, kind, labelling.columns, column)
    # `read_data` says why sub-folders cannot hold the labels of another task.
    if path and path.is_dir() and not any(idx_images(path)) and kind is TaskKind.CLASS:
        with readable(path):
            files, classes = labelled_images(path)
            logger.info("Read %s images from %s.", f"{len(files):,}", path)
            return Unencoded(EncoderInputs.of_files(files), str(path), classes)
    return Unencoded.of_pixels(
        read_data(source, time=labelling.time, task=labelling.kind, labels=labels)
    )


def unlabelled(source: "Source | list[str] | NDArray[np.uint8]", column: str | None) -> Unencoded:
    """Texts in a list, images in an array, or a source whose labels are not needed."""
    if isinstance(source, np.ndarray) and source.dtype.kind not in "UO":
        return Unencoded(EncoderInputs.of_pixels(source, "the array"), "the array")
    if isinstance(source, list | tuple | np.ndarray):
        if not all(isinstance(text, str) for text in source):
            raise DataError("a list of inputs must hold texts; give images as a folder or an array")
        return Unencoded(EncoderInputs.of_texts([*source]), "the list")
    if isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".npz":
        with readable(Path(source)):
            return Unencoded.of_pixels(read_npz(Path(source)))
    return read_unencoded(source, Labelling.of(None, None, None), column=column)
