"""A proof as it is handed to others. It holds no weights, no data and no set-up."""

from dataclasses import dataclass
from pathlib import Path

from covey.client.standalone.framing import FileKind
from covey.client.standalone.public_model import PublicModel

_FILE = FileKind("proof", b"COVEYPRF", fields=3, max_bytes=1 << 24)


@dataclass(frozen=True, eq=False)
class Proof:
    """Nothing in it is established until `verify` has accepted it."""

    model: PublicModel
    outputs: bytes
    messages: bytes

    def encode(self) -> bytes:
        return _FILE.encode([self.model.encode(), self.outputs, self.messages])

    @classmethod
    def decode(cls, data: bytes) -> "Proof":
        model, outputs, messages = _FILE.decode(data)
        return cls(PublicModel.decode(model), outputs, messages)

    def save(self, path: Path | str) -> None:
        Path(path).write_bytes(self.encode())

    @classmethod
    def load(cls, path: Path | str) -> "Proof":
        return cls.decode(_FILE.read(path))


def is_proof_file(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_FILE.tag)) == _FILE.tag
