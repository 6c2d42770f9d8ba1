"""Where the results that slices pass on lie in their columns: logits, and signature bits."""

from dataclasses import dataclass
from functools import cached_property

from covey.prover.constraints.layout import place
from covey.prover.constraints.relations import Section, Tensor, bits_for, byte_count


@dataclass(frozen=True)
class CarryLayout:
    """The carry of one shard of `width` inputs. Each tensor is [rows, input].

    A logit is raised by `largest`, which bounds its size. `neurons` pairs each node that publishes
    a signature with its number of neurons.
    """

    outputs: int
    largest: int
    neurons: tuple[tuple[int, int], ...]
    width: int
    column_power: int

    @property
    def logits(self) -> list[Tensor]:
        places = range(byte_count(2 * self.largest))
        return [self._tensor(f"carried logits.{at}", self.outputs) for at in places]

    @property
    def bits(self) -> dict[int, Tensor]:
        return {node: self._tensor(f"carried bits {node}", count) for node, count in self.neurons}

    @cached_property
    def placed(self) -> tuple[dict[Tensor, int], int]:
        """Each tensor's address from the first column on, and where the last one ends."""
        return place([*self.logits, *self.bits.values()], 0)

    @property
    def cells(self) -> int:
        """The cells of its columns. They are a power of two, so that carries in a row align."""
        return 1 << max(bits_for(self.placed[1]), self.column_power)

    @property
    def column_count(self) -> int:
        return self.cells >> self.column_power

    def _tensor(self, name: str, rows: int) -> Tensor:
        return Tensor(name, Section.CARRY, (rows, self.width))
