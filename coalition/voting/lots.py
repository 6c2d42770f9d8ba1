"""A member's lots of training data, marked as in the thesis's Algorithms 1 to 3.

The marks follow from which lots went into which proposals, so a member keeps only that and can
rebuild them from the public record at any time.
"""

from collections.abc import Sequence
from enum import StrEnum


class Mark(StrEnum):
    UNUSED = "unused"
    USED = "used"
    ACCEPTED = "accepted"


class Lots:
    """Splits `examples` rows into lots of about `size`, and keeps each lot's mark."""

    def __init__(self, examples: int, size: int) -> None:
        self._examples = examples
        self.marks = [Mark.UNUSED] * max(1, examples // size)

    def rows(self, lot: int) -> slice:
        count = len(self.marks)
        return slice(lot * self._examples // count, (lot + 1) * self._examples // count)

    def next_unused(self) -> int | None:
        return self.marks.index(Mark.UNUSED) if Mark.UNUSED in self.marks else None

    def record(self, own_lots: Sequence[int], *, accepted: bool) -> None:
        """Note a verdict on a proposal that held `own_lots`: none, if it was another member's.

        Acceptance changes the model, so every lot that failed on the old one may be tried again.
        Lots that are gone, since the member's data has shrunk, are passed over.
        """
        for lot, mark in enumerate(self.marks):
            if lot in own_lots:
                self.marks[lot] = Mark.ACCEPTED if accepted else Mark.USED
            elif accepted and mark is Mark.USED:
                self.marks[lot] = Mark.UNUSED

    def accepted_examples(self) -> int:
        rows = (self.rows(lot) for lot, mark in enumerate(self.marks) if mark is Mark.ACCEPTED)
        return sum(each.stop - each.start for each in rows)
