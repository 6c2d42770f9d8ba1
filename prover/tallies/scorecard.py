"""Which tallies a proof publishes, and their bytes."""

import struct
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from covey.prover.constraints.relations import MULTIPLIER_LIMIT
from covey.prover.tallies.counting import OUTPUT_MULTIPLIERS, Tally, output_multiplier, tally
from covey.prover.tallies.task import InvalidTask, Metric, Task, TaskKind

Tallies = dict[Metric, Tally]

# Enough for twice the pairs of 2^16 examples, and for n times their squared errors below 2^176.
_COUNT_BYTES, _SQUARES_BYTES = 5, 26


def rounding_unit(examples: int) -> int:
    """What a sealed metric is rounded to: hundredths under 1,000 examples, else thousandths."""
    return 100 if examples < 1000 else 1000


@dataclass(frozen=True)
class Scorecard:
    """The metrics that a proof states, of which the first is the score.

    On `sealed` data the circuit checks the data's ranges, and publishes each metric only rounded.
    """

    task: Task
    metrics: tuple[Metric, ...]
    sealed: bool = False

    def __post_init__(self) -> None:
        for metric in self.metrics:
            self.task.check_metric(metric)
        if not self.metrics or len(set(self.metrics)) < len(self.metrics):
            raise InvalidTask("name one or more metrics, each once")

    @property
    def width(self) -> int:
        """The bytes of each number."""
        is_wide = self.task.kind is TaskKind.NUMBER and not self.sealed
        return _SQUARES_BYTES if is_wide else _COUNT_BYTES

    def share_count(self, metric: Metric) -> int:
        if self.sealed or metric not in (Metric.BALANCED_ACCURACY, Metric.AUC):
            return 1
        return self.task.binary_labels if metric == Metric.AUC else self.task.size

    @property
    def length(self) -> int:
        return 2 * self.width * sum(map(self.share_count, self.metrics))

    @property
    def multiplier_count(self) -> int:
        return OUTPUT_MULTIPLIERS if self.task.kind is TaskKind.NUMBER else 0

    def model_prefix(self, scale: float) -> bytes:
        """What a statement's model starts with: for a number, the multiplier of its output."""
        if not self.multiplier_count:
            return b""
        high, low = divmod(output_multiplier(scale), MULTIPLIER_LIMIT)
        return struct.pack(">II", low, high)

    def count(self, outputs: NDArray[Any], labels: NDArray[Any], scale: float = 1.0) -> Tallies:
        """What a proof would state of these integer outputs [examples, outputs]."""
        exact = {name: tally(self.task, name, outputs, labels, scale) for name in self.metrics}
        if not self.sealed:
            return exact
        return {name: found.rounded(rounding_unit(len(labels))) for name, found in exact.items()}

    def encode(self, tallies: Tallies) -> bytes:
        """For each metric in turn, its misses and then its totals, big-endian."""
        rows = (tallies[metric].misses + tallies[metric].totals for metric in self.metrics)
        return b"".join(number.to_bytes(self.width) for row in rows for number in row)

    def decode(self, outputs: bytes) -> Tallies:
        """The tallies that a statement's outputs start with."""
        if len(outputs) < self.length:
            raise InvalidTask(f"the tallies take {self.length} bytes, not {len(outputs)}")
        starts = iter(range(0, self.length, self.width))

        def row(metric: Metric) -> tuple[int, ...]:
            places = (next(starts) for _ in range(self.share_count(metric)))
            return tuple(int.from_bytes(outputs[at : at + self.width]) for at in places)

        return {metric: Tally(row(metric), row(metric)) for metric in self.metrics}
