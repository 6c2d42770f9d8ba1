"""A committed model with its secrets, which its owner keeps to prove later batches."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from covey.client.standalone.framing import FileKind, InvalidFile, join, split
from covey.client.standalone.model import Model
from covey.client.standalone.public_model import PublicModel
from covey.prover.bn254.curve import SCALAR_BYTES
from covey.prover.files import write_private
from covey.prover.kzg.srs import Srs
from covey.prover.network.float_model import FloatModel
from covey.prover.network.model import IntegerModel
from covey.prover.network.weights import neuron_bytes, parameters_from_bytes
from covey.prover.proof.commitments import ModelOpening, commit_model

_FILE = FileKind("opening", b"COVEYOPN", fields=5, max_bytes=1 << 31)


@dataclass(frozen=True, eq=False)
class Opening:
    """It keeps the float weights too, to tell what quantisation changes on each batch."""

    public: PublicModel
    floats: FloatModel = field(repr=False)
    secrets: ModelOpening = field(repr=False)

    @property
    def commitment(self) -> str:
        return self.public.commitment

    def is_of(self, model: Model) -> bool:
        """Up to the last bits, in which folding differs between processors."""
        ours, theirs = self.floats, model.floats
        if (ours.architecture.shapes, list(ours.by_node)) != (
            theirs.architecture.shapes,
            list(theirs.by_node),
        ):
            return False
        pairs = zip(ours.neurons, theirs.neurons, strict=True)
        return all(a.shape == b.shape and np.allclose(a, b, rtol=1e-6, atol=1e-9) for a, b in pairs)

    def save(self, path: Path | str) -> None:
        """For its owner alone, and never over another file: a lost opening cannot be remade."""
        parameters = self.secrets.model.parameters
        fields = [
            self.public.encode(),
            join([neuron_bytes(parameters[node]).tobytes() for node in self.floats.by_node]),
            join([neurons.astype("<f4").tobytes() for neurons in self.floats.neurons]),
            b"".join(blinder.to_bytes(SCALAR_BYTES) for blinder in self.secrets.blinders),
        ]
        try:
            write_private(Path(path), _FILE.encode([*fields, _checksum(fields)]), replace=False)
        except FileExistsError as error:
            raise InvalidFile(f"{path} exists already, and an opening replaces no file") from error

    @classmethod
    def load(cls, path: Path | str, srs: Srs) -> "Opening":
        return cls.decode(_FILE.read(path), srs)

    @classmethod
    def decode(cls, data: bytes, srs: Srs) -> "Opening":
        *fields, checksum = _FILE.decode(data)
        if checksum != _checksum(fields):
            raise InvalidFile("the opening is damaged: it does not match its checksum")
        described, integers, floats, secret = fields
        public = PublicModel.decode(described)
        public.check_setup(srs)
        architecture, weights = public.architecture, public.weights
        shapes = architecture.weight_shapes
        parameters, neurons = {}, []
        layers = zip(
            shapes.items(), split(integers, len(shapes)), split(floats, len(shapes)), strict=True
        )
        try:
            for (node, shape), rows, real in layers:
                cells = np.frombuffer(rows, np.uint8).reshape(shape[0], -1)
                parameters[node] = parameters_from_bytes(cells, shape)
                neurons.append(np.frombuffer(real, "<f4").reshape(shape[0], -1))
        except ValueError as error:
            raise InvalidFile("the opening's weights are damaged") from error
        starts = range(0, len(secret), SCALAR_BYTES)
        blinders = [int.from_bytes(secret[at : at + SCALAR_BYTES]) for at in starts]
        model = IntegerModel(architecture, parameters, weights.multipliers, weights.scales)
        secrets = commit_model(srs, model, public.column_power, blinders)
        if secrets.commitment != weights:
            raise InvalidFile("the opening is damaged: it does not open its own commitment")
        return cls(public, FloatModel(architecture, tuple(neurons)), secrets)


def _checksum(fields: list[bytes]) -> bytes:
    """Damage to the public part would otherwise pass, and give proofs of another commitment."""
    return hashlib.sha256(join(fields)).digest()
