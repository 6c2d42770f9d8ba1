"""Encoders from the hub or a folder. transformers loads those for images, timm's among them."""

import logging
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

from covey.client.encoders.encoder import BatchEncoder, Encoder, EncoderError, blaming
from covey.client.encoders.model_files import PATTERNS, ModelFiles

_OFFLINE: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
_WEIGHTS: dict[str, Any] = {"use_safetensors": True, "dtype": "float32"}
# Resizing brings the short side to the model's size, so a thin strip would take gigabytes.
_LONGEST_ASPECT = 100
_IMAGES_ON_A_CPU = 4  # a third faster than 32, whose activations do not fit its cache
# Members may be threads of one process, and transformers patches torch while it loads a model.
_LOADING = threading.Lock()

logger = logging.getLogger(__name__)


@cache
def from_hub(name: str, revision: str | None) -> Encoder:
    """A model on the Hugging Face hub, whose client keeps a copy on this machine."""
    with blaming(name, "is no folder here, and cannot be fetched from the hub"):
        from huggingface_hub import snapshot_download
        from huggingface_hub.utils.tqdm import disable_progress_bars

        logger.info("Looking up the encoder %s, which is downloaded the first time.", name)
        with disable_progress_bars():
            folder = Path(snapshot_download(name, revision=revision, allow_patterns=[*PATTERNS]))
    return from_folder(folder, name, folder.name)


def from_folder(folder: Path, name: str, revision: str | None = None) -> Encoder:
    files = ModelFiles.of(name, folder)
    return Encoder(name, files.digest(), partial(_loaded, files), files.modality(), revision)


@contextmanager
def _loaded(files: ModelFiles) -> Iterator[BatchEncoder]:
    from covey.client.training.train import on_best_device

    load = _for_text if files.modality() == "text" else _for_images
    with files.alone() as folder:
        with _LOADING, blaming(files.name, "cannot be loaded"), _quietly():
            module, encode = load(folder)
        with on_best_device(module.eval()):
            yield encode


@contextmanager
def _quietly() -> Iterator[None]:
    """Keep transformers from drawing bars, and from listing the classifier that is left out."""
    from transformers.utils import logging as reports

    verbosity, has_bars = reports.get_verbosity(), reports.is_progress_bar_enabled()
    reports.set_verbosity_error()
    reports.disable_progress_bar()
    try:
        yield
    finally:
        reports.set_verbosity(verbosity)
        if has_bars:
            reports.enable_progress_bar()


def _for_text(folder: str) -> tuple[Any, BatchEncoder]:
    """The model's own pooling or, for a plain transformer, sentence-transformers' default."""
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(folder, device="cpu", model_kwargs={**_WEIGHTS}, **_OFFLINE)
    logger.info("The encoder reads at most the first %s tokens of a text.", model.max_seq_length)
    return model, lambda texts: model.encode(list(texts), show_progress_bar=False)


def _for_images(folder: str) -> tuple[Any, BatchEncoder]:
    """The model's pooled output or, if it has no trained one, its first token."""
    import torch
    from transformers import AutoConfig, AutoImageProcessor, AutoModel

    # The default backend depends on what is installed, and resizes differently.
    processor = AutoImageProcessor.from_pretrained(folder, backend="pil", **_OFFLINE)
    config = AutoConfig.from_pretrained(folder, **_OFFLINE)
    # timm saves the size of its classifier here, and transformers then fails to leave that out.
    (getattr(config, "model_args", None) or {}).pop("num_classes", None)
    model, loading = AutoModel.from_pretrained(
        folder, config=config, output_loading_info=True, **_WEIGHTS, **_OFFLINE
    )
    has_pooler = not any("pooler" in key for key in loading["missing_keys"])
    forward = getattr(model, "get_image_features", model)  # as CLIP has, beside one for text

    def prepared(image: Any) -> Any:
        if max(image.size) > _LONGEST_ASPECT * min(image.size):
            raise EncoderError(f"an image of {image.width} by {image.height} is too thin to encode")
        return processor(image, return_tensors="pt")["pixel_values"]

    def features(pixels: Any) -> Any:
        output = forward(pixel_values=pixels.to(model.device))
        pooled = getattr(output, "pooler_output", None) if has_pooler else None
        return output.last_hidden_state[:, 0] if pooled is None else pooled.flatten(1)

    def encode(images: Iterable[Any]) -> Any:
        batch = torch.cat([*map(prepared, images)])
        parts = torch.split(batch, _IMAGES_ON_A_CPU) if model.device.type == "cpu" else [batch]
        return torch.cat([*map(features, parts)])

    return model, encode
