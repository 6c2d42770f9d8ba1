"""A proof as it is handed to others. It holds no weights, no data and no set-up."""

from dataclasses import dataclass
from pathlib import Path

from covey.client.standalone.framing import FileKind, decode_count, encode_count, split
from covey.client.standalone.public_model import PublicModel
from covey.client.standalone.tags import PROOF_TAG
from covey.prover import formats
from covey.prover.network.outputs import NO_SIGNATURE, Outputs

_FILE = FileKind(formats.PROOF, PROOF_TAG, max_bytes=1 << 30)


@dataclass(frozen=True, eq=False)
class Proof:
    """A proof of predictions. Nothing in it is established until `verify` has accepted it.

    `messages` has its proofs end to end: any of the weights' range, then one for each slice of
    `slice_size` inputs, or one for the whole batch if that is 0.
    """

    model: PublicModel
    outputs: bytes
    messages: bytes
    version: int
    slice_size: int = 0

    @property
    def examples(self) -> int:
        return len(self.outputs) // NO_SIGNATURE.outputs_length(self.model.architecture, 1)

    @property
    def predictions(self) -> list[int]:
        outputs = Outputs.decode(self.model.architecture, self.examples, NO_SIGNATURE, self.outputs)
        return list(outputs.predictions.tolist())

    def encode(self) -> bytes:
        slices = [encode_count(self.slice_size)] if self.version > 1 else []
        return _FILE.encode(
            self.version, [self.model.encode(), *slices, self.outputs, self.messages]
        )

    @classmethod
    def decode(cls, data: bytes) -> "Proof":
        version, fields = _FILE.decode(data)
        model, *slices, outputs, messages = split(fields, 4 if version > 1 else 3)
        return cls(
            PublicModel.decode(model), outputs, messages, version, *map(decode_count, slices)
        )

    def save(self, path: Path | str) -> None:
        Path(path).write_bytes(self.encode())

    @classmethod
    def load(cls, path: Path | str) -> "Proof":
        return cls.decode(_FILE.read(path))
