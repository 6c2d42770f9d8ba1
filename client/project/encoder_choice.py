"""Finding the encoder that `[model] encoder` names: on the hub, in a folder or in a Python file."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from covey.client.base.settings import InvalidConfig
from covey.client.data.encoded import EncoderPin
from covey.client.data.examples import RawData
from covey.client.data.schema import Schema
from covey.client.project.folder import Project
from covey.client.project.model_code import import_file

if TYPE_CHECKING:
    from covey.client.encoders.encoder import Encoder

_FUNCTION = re.compile(r"(.+\.py):(\w+)")
_ON_HUB = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@(.+))?")


@dataclass(frozen=True)
class EncoderChoice:
    """The setting, with any path in it made absolute, and the folder of the cache if any."""

    setting: str
    cache: Path | None = None

    @classmethod
    def of(cls, project: Project) -> Self | None:
        if (setting := project.config.model.encoder) is None:
            return None
        return cls(located(setting, project.folder), cache_of(project))

    @property
    def path(self) -> str:
        """The Python file or the folder, where the setting names one."""
        function = _FUNCTION.fullmatch(self.setting)
        return function[1] if function else self.setting

    def find(self, pin: EncoderPin | None) -> "Encoder":
        """The encoder. One on the hub is taken at the pin's commit, unless another is named."""
        from covey.client.encoders.pretrained import from_folder, from_hub

        path = Path(self.path)
        if function := _FUNCTION.fullmatch(self.setting):
            from covey.client.encoders.function import from_function

            if not callable(build := getattr(import_file(path), function[2], None)):
                raise InvalidConfig(f"{path} has no function {function[2]}")
            return from_function(f"{path.name}:{function[2]}", build, path.read_bytes())
        if path.is_dir():
            return from_folder(path, path.resolve().name)
        if on_hub := _ON_HUB.fullmatch(self.setting):
            name, revision = on_hub.groups()
            return from_hub(name, revision or (pin.revision if pin and pin.name == name else None))
        raise InvalidConfig(
            f"the encoder {self.setting!r} is no folder, no model on the hub such as "
            "facebook/dinov2-small, and no function such as model.py:build_encoder"
        )


def encoded_features(source: Any, schema: Schema, encoder: str | None = None) -> RawData:
    """The unscaled features of images or texts that need no labels. Nothing is kept on disk.

    `encoder` is as in `[model]`. By default it is the model on the hub that the schema pins.
    """
    from covey.client.encoders.reading import unlabelled

    if (pin := schema.encoder) is None:
        raise InvalidConfig("the model takes no encoder's features")
    if encoder is None and not (pin.revision and _ON_HUB.fullmatch(pin.name)):
        raise InvalidConfig(
            f"the model takes the features of {pin.name}, which is not on the hub: "
            "give its folder or function as the encoder"
        )
    unencoded = unlabelled(source, pin.column)
    if encoder is None:
        from covey.client.encoders.pretrained import from_hub

        return unencoded.encoded(from_hub(pin.name, pin.revision), None, pin)
    return unencoded.encoded(EncoderChoice(located(encoder, Path())).find(pin), None, pin)


def encoded_inputs(source: Any, schema: Schema, encoder: str | None = None) -> NDArray[np.float32]:
    """The network's inputs for a file or folder, a list of texts or an array of images."""
    return schema.inputs(encoded_features(source, schema, encoder))


def located(setting: str, folder: Path) -> str:
    """The setting with its file or folder, which may be relative to `folder`, made absolute."""
    path = (folder / Path(setting).expanduser()).absolute()
    return str(path) if _FUNCTION.fullmatch(setting) or path.is_dir() else setting


def cache_of(project: Project) -> Path:
    return project.path(project.config.state) / "features"
