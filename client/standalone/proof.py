"""A proof as it is handed to others. It holds no weights, no data and no set-up."""

from dataclasses import dataclass
from pathlib import Path

from covey.client.standalone.framing import FileKind, split
from covey.client.standalone.public_model import PublicModel
from covey.client.standalone.tags import PROOF_TAG
from covey.prover import formats

_FILE = FileKind(formats.PROOF, PROOF_TAG, max_bytes=1 << 24)


@dataclass(frozen=True, eq=False)
class Proof:
    """A proof of predictions. Nothing in it is established until `verify` has accepted it."""

    model: PublicModel
    outputs: bytes
    messages: bytes
    version: int

    def encode(self) -> bytes:
        return _FILE.encode(self.version, [self.model.encode(), self.outputs, self.messages])

    @classmethod
    def decode(cls, data: bytes) -> "Proof":
        version, fields = _FILE.decode(data)
        model, outputs, messages = split(fields, 3)
        return cls(PublicModel.decode(model), outputs, messages, version)

    def save(self, path: Path | str) -> None:
        Path(path).write_bytes(self.encode())

    @classmethod
    def load(cls, path: Path | str) -> "Proof":
        return cls.decode(_FILE.read(path))
