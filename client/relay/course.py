"""What the members of a relay with parallel partners share from one round to the next.

Each member computes the next course from the opened sum, and all get the same bytes: there is no
reduction here, and no operation that IEEE 754 leaves inexact. A verdict does not change the course.
Members train on from a refused proposal, so that small gains add up until the votes show them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray

from covey.client.relay.updates import STATISTICS, Flat, UpdateLayout
from covey.client.training.weights import InvalidWeights, dump_tensors, load_tensors
from covey.coalition.voting.bounds import first_bounds, next_bounds, too_loose
from covey.coalition.voting.weights import LIGHTEST

# Each sum takes the weights this part of the way back to the initial ones. That undoes what only a
# minority pushes for, where no other member's data pushes back.
_DECAY = np.float32(0.015)


@dataclass(frozen=True, eq=False)
class Course:
    """The latest proposal's trained weights, the momentum's lead on them, and the bounds."""

    layout: UpdateLayout
    position: Flat
    lead: Flat
    bounds: NDArray[np.float64]

    @classmethod
    def first(cls, layout: UpdateLayout) -> Self:
        position = layout.initial
        return cls(layout, position, np.zeros_like(position), first_bounds(layout.heights))

    @cached_property
    def proposal(self) -> bytes:
        """The weights that validators vote on."""
        return self.layout.weights(self.position)

    @cached_property
    def start(self) -> bytes:
        """The weights that members train from."""
        return self.layout.weights(self.position + self.lead)

    def update(self, trained: bytes, weight: int, effort: float = 1.0) -> NDArray[np.int8]:
        """What a member of this weight sends, having trained `start` into these weights.

        With less `effort` it uses only that part of its weight, but no less than the lightest.
        """
        layout, weight = self.layout, max(round(effort * weight), min(weight, LIGHTEST))
        change = layout.flatten(load_tensors(trained)) - layout.flatten(load_tensors(self.start))
        return layout.encode(change, self.bounds, weight)

    def after(
        self, total: NDArray[np.integer[Any]], weights: Sequence[int], momentum: float
    ) -> "Course":
        """The course once this sum has opened. `weights` are those of its contributors."""
        layout = self.layout
        change, signals = layout.decode(total, self.bounds, weights)
        change[too_loose(signals).repeat(layout.heights)] = 0
        start = self.position + self.lead
        averaged = start + change.astype(np.float32)
        position = averaged - _DECAY * (start - layout.initial)
        lead = np.float32(momentum) * (position - self.position)
        for places in layout.places_of(*STATISTICS):
            position[places], lead[places] = averaged[places], 0
        for places in layout.places_of("running_var"):
            position[places] = np.abs(position[places])
        return Course(layout, position, lead, next_bounds(self.bounds, signals))

    def dump(self) -> bytes:
        """The course as a file, whose size depends on the layout alone."""
        return dump_tensors({name: torch.from_numpy(one) for name, one in self._arrays().items()})

    @classmethod
    def load(cls, layout: UpdateLayout, data: bytes) -> Self:
        tensors, expected = load_tensors(data), cls.first(layout)._arrays()
        forms = {name: (one.shape, torch.from_numpy(one).dtype) for name, one in expected.items()}
        if {name: (one.shape, one.dtype) for name, one in tensors.items()} != forms:
            raise InvalidWeights("the file is not the course of a relay with this model")
        return cls(layout, **{name: tensor.numpy() for name, tensor in tensors.items()})

    def _arrays(self) -> dict[str, NDArray[Any]]:
        return {"position": self.position, "lead": self.lead, "bounds": self.bounds}
