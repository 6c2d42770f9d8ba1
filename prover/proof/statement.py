"""What a proof is about, in the bytes that the contract gets."""

from dataclasses import dataclass

from covey.prover.errors import CoveyError

CONTEXT_BYTES = 32


class InvalidProof(CoveyError):
    """The proof does not show its statement."""


@dataclass(frozen=True)
class Statement:
    """The committed `model` gives these `outputs` on the committed `batch`, through `circuit`.

    `context` binds the proof to one use: a chain, a contract, a round and a party.
    """

    context: bytes
    circuit: bytes
    model: bytes
    batch: bytes
    outputs: bytes

    def __post_init__(self) -> None:
        if len(self.context) != CONTEXT_BYTES:
            raise InvalidProof(f"a context is {CONTEXT_BYTES} bytes, not {len(self.context)}")
