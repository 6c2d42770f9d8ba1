"""How a model is trained in one round. Importing this does not import torch."""

from typing import Literal

from pydantic import Field

from covey.client.base.settings import AnyCase, StrictModel


class TrainingSettings(StrictModel):
    epochs: int = Field(default=2, ge=1, le=10_000)
    batch_size: int = Field(default=64, ge=2)
    optimiser: AnyCase[Literal["sgd", "adam", "adadelta"]] = "sgd"
    learning_rate: float = Field(default=0.05, gt=0)
    momentum: float = Field(default=0.9, ge=0, lt=1)
    weight_decay: float = Field(default=0.0, ge=0)
    max_gradient_norm: float = Field(default=2.0, ge=0)
    balance_classes: bool = True
