"""How a model is trained in one round. Importing this does not import torch."""

import math
from typing import Any, Literal, Self

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from covey.client.base.settings import AnyCase, StrictModel

_OPEN = ("epochs", "batch_size", "weight_decay", "balance_classes")
_STEPS_A_ROUND, _MOST_EPOCHS = 200, 10
_FEWEST_SURVIVAL_STEPS, _UNCENSORED_STEPS = 4, 12
# A stronger decay would suit a small site alone, but it erases what peers have taught it.
_STRONGEST_DECAY = 0.01
_OUTCOME_EPOCHS, _OUTCOME_DECAY, _SMALL_SITE = 3, 0.05, 150


class TrainingSettings(StrictModel):
    """The defaults are for images and for DP-SGD. `for_rows` gives those for a table."""

    epochs: int = Field(default=2, ge=1, le=10_000)
    batch_size: int = Field(default=64, ge=2)
    optimiser: AnyCase[Literal["sgd", "adam", "adadelta"]] = "sgd"
    learning_rate: float = Field(default=0.05, gt=0)
    momentum: float = Field(default=0.9, ge=0, lt=1)
    weight_decay: float = Field(default=0.0, ge=0)
    max_gradient_norm: float = Field(default=2.0, ge=0)
    balance_classes: bool = True
    whiten: bool = False

    def for_rows(self, rows: int) -> Self:
        """Fill in what the user left open, to suit a table of this size.

        A small table needs many passes to be learnt at all, and a decay not to be learnt by heart.
        """
        usual = max(self.batch_size, round(2 * math.sqrt(rows)))
        batch_size = self._filled_in(batch_size=usual).batch_size
        return self._filled_in(
            batch_size=batch_size,
            epochs=self._epochs_for(_STEPS_A_ROUND, batch_size, rows),
            weight_decay=min(2 * rows ** (-2 / 3), _STRONGEST_DECAY),
        )

    def for_survival(self, rows: int, events: int) -> Self:
        """Fill in the epochs, if the user left them open, for a table of times to an event.

        A few steps learn the risks, and further ones learn the order of the site's events by heart.
        The loss is per event, so that happens sooner the fewer events a mini-batch has.
        """
        steps = max(_UNCENSORED_STEPS * events / rows, _FEWEST_SURVIVAL_STEPS)
        batch_size = self.for_rows(rows).batch_size
        return self._filled_in(epochs=self._epochs_for(steps, batch_size, rows))

    def for_shared_outcome(self, rows: int) -> Self:
        """Fill in what the user left open, where all members train one model of a table's outcome.

        A row tells at most one bit, so the decay is strong. Short rounds let votes stop in time.
        How common the outcome is at each site is worth learning, since the model serves them all.
        """
        return self._filled_in(
            epochs=min(self.for_rows(rows).epochs, _OUTCOME_EPOCHS),
            weight_decay=min(_OUTCOME_DECAY * _SMALL_SITE / rows, _OUTCOME_DECAY),
            balance_classes=False,
        )

    def for_features(self) -> Self:
        """Fill in what suits an encoder's features, of which a small site has more than rows.

        At the usual rate each site fits its own examples exactly, and their mean is the worse.
        """
        return self._filled_in(learning_rate=0.01, weight_decay=0.002, whiten=True)

    def _epochs_for(self, steps: float, batch_size: int, rows: int) -> int:
        return min(max(math.ceil(steps * batch_size / rows), self.epochs), _MOST_EPOCHS)

    def _filled_in(self, **suited: float) -> Self:
        """These values, wherever the user gave none."""
        return self.model_validate(suited | self.model_dump(exclude_unset=True))

    @model_serializer(mode="wrap")
    def _with_open_as_none(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        left_open = set(_OPEN) - self.model_fields_set
        return {key: None if key in left_open else value for key, value in dump(self).items()}

    @model_validator(mode="before")
    @classmethod
    def _with_none_as_open(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {k: value for k, value in given.items() if value is not None or k not in _OPEN}
