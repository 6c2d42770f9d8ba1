"""A committed model with its secrets, which its owner keeps to prove later batches."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from covey.client.standalone.framing import Chunks, FileKind, InvalidFile, framed, split
from covey.client.standalone.model import Model
from covey.client.standalone.public_model import PublicModel
from covey.client.standalone.tags import OPENING_TAG
from covey.client.version_1.standalone import opening_secrets
from covey.prover import formats
from covey.prover.files import write_private
from covey.prover.kzg.srs import Srs
from covey.prover.network.float_model import FloatModel
from covey.prover.network.model import IntegerModel
from covey.prover.network.precision import is_plain
from covey.prover.proof.commitments import ModelOpening, commit_model
from covey.prover.proof.stored_model import decode_opening, encode_opening

_FILE = FileKind(formats.OPENING, OPENING_TAG, max_bytes=1 << 31)


@dataclass(frozen=True, eq=False)
class Opening:
    """A commitment's secrets, and the float weights, which tell what quantisation changes.

    A large model has a `range_proof`, which is public, and which all its proofs start with.
    """

    public: PublicModel
    floats: FloatModel = field(repr=False)
    secrets: ModelOpening = field(repr=False)
    range_proof: bytes = field(default=b"", repr=False)

    @property
    def commitment(self) -> str:
        return self.public.commitment

    def is_of(self, model: Model) -> bool:
        """Whether it has this model's weights, up to the last bits, which vary by processor."""
        ours, theirs = self.floats, model.floats
        if (ours.architecture.shapes, list(ours.by_node)) != (
            theirs.architecture.shapes,
            list(theirs.by_node),
        ):
            return False
        neurons = theirs.neurons
        if is_plain(ours.architecture.input, ours.architecture.layers):
            from covey.client.importers.stack import with_full_kernels

            neurons = with_full_kernels(theirs)  # as release 0.1.0 read groups and dilation
        pairs = zip(ours.neurons, neurons, strict=True)
        return all(a.shape == b.shape and np.allclose(a, b, rtol=1e-6, atol=1e-9) for a, b in pairs)

    def save(self, path: Path | str) -> None:
        """Write it for its owner alone, and over no other file: an opening cannot be remade."""
        floats = [np.ascontiguousarray(neurons, "<f4") for neurons in self.floats.neurons]
        fields: list[Chunks] = [
            [self.public.encode()],
            [encode_opening(self.secrets)],
            framed([[neurons.data.cast("B")] for neurons in floats]),
            [self.range_proof],
        ]
        chunks = _FILE.chunks(formats.OPENING.version, [*fields, [_checksum(fields)]])
        try:
            write_private(Path(path), *chunks, replace=False)
        except FileExistsError as error:
            raise InvalidFile(f"{path} exists already, and an opening replaces no file") from error

    @classmethod
    def load(cls, path: Path | str, srs: Srs) -> "Opening":
        return cls.decode(_FILE.read(path), srs)

    @classmethod
    def decode(cls, data: bytes, srs: Srs) -> "Opening":
        version, joined = _FILE.decode(memoryview(data))
        *fields, checksum = split(joined, 5)
        if checksum != _checksum([[field] for field in fields]):
            raise InvalidFile("the opening is damaged: it does not match its checksum")
        described, integers, floats, last = bytes(fields[0]), fields[1], fields[2], bytes(fields[3])
        range_proof = b"" if version == 1 else last
        public = PublicModel.decode(described)
        public.check_setup(srs)
        architecture, weights, power = public.architecture, public.weights, public.column_power
        shapes = architecture.weight_shapes.values()
        try:
            neurons = [
                np.frombuffer(real, "<f4").reshape(shape[0], -1)
                for shape, real in zip(shapes, split(floats, len(shapes)), strict=True)
            ]
            if version == 1:
                layers = split(bytes(integers), len(shapes))
                parameters, numbers = opening_secrets(architecture, layers, last)
                model = IntegerModel(architecture, parameters, weights.multipliers, weights.scales)
                secrets = commit_model(srs, model, power, numbers)
            else:
                # To commit a large model again would take longer than its proof.
                secrets = decode_opening(
                    bytes(integers), architecture, power, None if range_proof else srs
                )
        except ValueError as error:
            raise InvalidFile("the opening's weights are damaged") from error
        if secrets.commitment != weights:
            raise InvalidFile("the opening is damaged: it does not open its own commitment")
        return cls(public, FloatModel(architecture, tuple(neurons)), secrets, range_proof)


def _checksum(fields: list[Chunks]) -> bytes:
    """The opening's checksum. Without it, damage could give proofs of another commitment."""
    digest = hashlib.sha256()
    for chunk in framed(fields):
        digest.update(chunk)
    return digest.digest()
