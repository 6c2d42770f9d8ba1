"""Which merge a federation uses."""

from typing import Literal

from pydantic import BaseModel, ConfigDict


class MergeSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    rule: Literal["robust", "mean"] = "robust"
