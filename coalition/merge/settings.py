"""Which merge a federation uses."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class MergeSettings(BaseModel):
    """The [merge] table. `mean` is the score-weighted mean, with no checks and no momentum."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    rule: Literal["robust", "mean"] = "robust"
    momentum: float = Field(default=0.7, ge=0, lt=1)
