"""The files of a pretrained model: which of them count, their hash, and a folder of them alone.

The libraries are shown only files that are hashed, so none can fall back on a pickle or on code.
"""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from covey.client.encoders.encoder import EncoderError, Modality, blaming
from covey.prover import domains

_NAMES = (
    "model.safetensors",
    "model-*-of-*.safetensors",
    "model.safetensors.index.json",
    "config.json",
    "preprocessor_config.json",
    "processor_config.json",
    "modules.json",
    "config_sentence_transformers.json",
    "sentence_*_config.json",
    "tokenizer_config.json",
    "tokenizer.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "vocab.json",
    "vocab.txt",
    "merges.txt",
    "s*.model",
    "tokenizer.model",
)
# sentence-transformers keeps its later modules in folders such as 1_Pooling.
PATTERNS = (*_NAMES, *(f"[0-9]_*/{name}" for name in _NAMES))

_SETTINGS = re.compile(r"(.*config.*|modules|.*\.index)\.json")
# Settings by which a library would load code, or files that the hash does not cover.
_POINTERS = (
    "auto_map",
    "adapter_kwargs",
    "checkpoint_path",
    "gguf_file",
    "pretrained",
    "quantization_config",
    "tokenizer_name_or_path",
    "transformers_weights",
    "use_kernels",
    "variant",
)


@dataclass(frozen=True)
class ModelFiles:
    """A model's weights, settings and vocabulary, by their paths within `folder`."""

    name: str
    folder: Path
    paths: tuple[str, ...]

    @classmethod
    def of(cls, name: str, folder: Path) -> Self:
        found = {path for pattern in PATTERNS for path in folder.glob(pattern) if path.is_file()}
        paths = sorted(path.relative_to(folder).as_posix() for path in found)
        if not any(path.endswith(".safetensors") for path in paths):
            raise EncoderError(
                f"the encoder {name} has no model.safetensors. Other formats of weights can run "
                "code, and are never loaded"
            )
        files = cls(name, folder, tuple(paths))
        for path in paths:
            if _SETTINGS.fullmatch(Path(path).name):
                files._require_self_contained(path)
        return files

    def digest(self) -> str:
        hashes = {}
        for path in self.paths:
            with (self.folder / path).open("rb") as file:
                hashes[path] = hashlib.file_digest(file, "sha256").hexdigest()
        return hashlib.sha256(domains.ENCODER_FILES + json.dumps(hashes).encode()).hexdigest()

    def modality(self) -> Modality:
        """Text if there is a tokenizer and no image processor. timm's models have neither."""
        has_processor = not {"preprocessor_config.json", "processor_config.json"}.isdisjoint(
            self.paths
        )
        has_tokenizer = any(re.search(r"token|vocab|\.model$", path) for path in self.paths)
        return "text" if has_tokenizer and not has_processor else "images"

    @contextmanager
    def alone(self) -> Iterator[str]:
        """A folder of links to these files, and nothing else."""
        with TemporaryDirectory(prefix="covey-encoder-") as staged:
            for path in self.paths:
                link = Path(staged, path)
                link.parent.mkdir(exist_ok=True)
                link.symlink_to((self.folder / path).resolve())
            yield staged

    def _require_self_contained(self, path: str) -> None:
        def check(table: dict[str, Any]) -> dict[str, Any]:
            for key, value in table.items():
                if value and self._points_outside(Path(path), key, value):
                    raise EncoderError(
                        f"the encoder {self.name} asks for code or files other than its weights "
                        f"and settings, which are never loaded: see {key!r:.40} in its {path}"
                    )
            return table

        with blaming(self.name, f"has a damaged {path}"):
            json.loads((self.folder / path).read_bytes(), object_hook=check)

    def _points_outside(self, path: Path, key: str, value: Any) -> bool:
        if key == "weight_map":
            shards = {(path.parent / shard).as_posix() for shard in value.values()}
            return not shards <= {own for own in self.paths if own.endswith(".safetensors")}
        if path.name == "modules.json" and key == "type":
            return not value.startswith("sentence_transformers.")
        if path.name == "modules.json" and key == "path":
            return not re.fullmatch(r"\d_\w*", value)
        if key == "architecture" or key.endswith("_implementation"):
            return bool(re.search("[:/]", str(value)))  # names a repository on the hub
        return key in _POINTERS
