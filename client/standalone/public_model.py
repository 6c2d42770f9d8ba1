"""All that is public about a committed model. Its hash is the commitment that users compare."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from math import prod

from covey.client.standalone.framing import InvalidFile, join, split
from covey.client.standalone.inputs import MAX_AXES, InputBatch, InputFormat
from covey.prover import domains
from covey.prover.circuit.circuit import Circuit
from covey.prover.circuit.compile import MAX_COLUMN_POWER, MIN_COLUMN_POWER
from covey.prover.circuit.cost import estimate_gas
from covey.prover.kzg.srs import InvalidSetup, Srs
from covey.prover.layers.base import InvalidNetwork
from covey.prover.limits import MAX_TRANSACTION_GAS
from covey.prover.network.architecture import Architecture
from covey.prover.proof.commitments import ModelCommitment


def setup_digest(srs: Srs) -> bytes:
    """The hash that names a set-up. It is the same for any first part of it."""
    return hashlib.sha256(srs.tau_g2).digest()


def same_commitment(typed: str | None, commitment: str) -> bool:
    """Whether what a user gave, if anything, is this commitment."""
    return typed is None or "0x" + typed.strip().lower().removeprefix("0x") == commitment


def within_gas(circuit: Circuit) -> Circuit:
    """Refuse a circuit that no transaction can verify. That also bounds a verifier's work here."""
    if (gas := estimate_gas(circuit)) > MAX_TRANSACTION_GAS:
        raise InvalidNetwork(
            f"a proof in columns of 2^{circuit.column_power} would take about {gas:,} gas, and a "
            f"transaction has {MAX_TRANSACTION_GAS:,}"
        )
    return circuit


@dataclass(frozen=True, eq=False)
class PublicModel:
    architecture: Architecture
    input_format: InputFormat
    setup: bytes
    column_power: int
    weights: ModelCommitment

    @cached_property
    def commitment(self) -> str:
        return "0x" + hashlib.sha256(domains.MODEL_COMMITMENT + self.encode()).hexdigest()

    def context(self, batch: InputBatch) -> bytes:
        """Tie a proof to the data as it was given, and not only to the bytes that it becomes."""
        bound = domains.STANDALONE_DATA_CONTEXT + self.commitment.encode() + batch.digest()
        return hashlib.sha256(bound).digest()

    def check_setup(self, srs: Srs) -> None:
        if setup_digest(srs) != self.setup:
            raise InvalidSetup("the model was committed with another set-up")

    def encode(self) -> bytes:
        return join(
            [
                self.architecture.to_json().encode(),
                json.dumps(self.input_format.shape).encode(),
                self.input_format.schema_json.encode(),
                self.setup,
                bytes([self.column_power]),
                self.weights.encode(),
            ]
        )

    @classmethod
    def decode(cls, data: bytes) -> "PublicModel":
        text, sizes, schema, setup, power, weights = split(data, 6)
        try:
            architecture = Architecture.from_json(text)
            shape = tuple(map(int, json.loads(sizes[:256])))
            input_format, (column_power,) = InputFormat(shape, schema.decode()), power
            fits = min(shape) > 0 and prod(shape) == prod(architecture.input.real_shape)
        except (ValueError, TypeError, OverflowError, InvalidNetwork) as error:
            raise InvalidFile("the file's description of the model is damaged") from error
        in_range = len(shape) <= MAX_AXES and MIN_COLUMN_POWER <= column_power <= MAX_COLUMN_POWER
        if not (fits and in_range):
            raise InvalidFile("the file's description of the model is damaged")
        committed = ModelCommitment.decode(architecture, column_power, weights)
        model = cls(architecture, input_format, setup, column_power, committed)
        if model.encode() != data:
            raise InvalidFile("the file's description of the model is not in its one form")
        return model
