"""What a federation records of the pretrained encoder that makes its inputs."""

from pydantic import BaseModel, ConfigDict, Field

BEHAVIOUR_NUMBERS = 16


class EncoderPin(BaseModel):
    """An encoder's name, the hash of its weights and preprocessing, and the column that it reads.

    The name does not bind: a member may load the same files from a folder of its own. `revision`
    is the commit of a model on the hub. `behaviour` sums up the features of two fixed inputs,
    which shows a library that computes otherwise. There is no column for images.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: str = Field(min_length=1, max_length=300, pattern=r"^[^\x00-\x1f\x7f-\x9f]*$")
    digest: str = Field(pattern=r"^[0-9a-f]{64}$")
    revision: str | None = Field(default=None, pattern=r"^[0-9a-f]{40}$")
    behaviour: tuple[float, ...] = Field(default=(), max_length=BEHAVIOUR_NUMBERS, fail_fast=True)
    column: str | None = None
