"""What a federation records of the pretrained encoder that makes its inputs."""

from pydantic import BaseModel, ConfigDict, Field


class EncoderPin(BaseModel):
    """An encoder's name, the hash of its weights and preprocessing, and the column that it reads.

    Only the hash binds: a member may load the same files from a folder of its own. There is no
    column where the inputs are images.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str = Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f\x7f-\x9f]*$")
    digest: str = Field(pattern=r"^[0-9a-f]{64}$")
    column: str | None = None
