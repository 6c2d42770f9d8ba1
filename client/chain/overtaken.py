"""Refusals that say only that the chain has moved on since it was last read."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from covey.client.chain.errors import ChainError, Reverted

DEADLINE_RENEWED = "DeadlineNotReached"  # what `advance` meets if a member has just come back


def is_overtaken(error: ChainError, too_late: Collection[str]) -> bool:
    """Whether the error is one of `too_late`, by which a contract says that it has moved on."""
    return isinstance(error, Reverted) and error.name in too_late


@contextmanager
def unless_overtaken(too_late: Collection[str]) -> Iterator[None]:
    try:
        yield
    except Reverted as refusal:
        if not is_overtaken(refusal, too_late):
            raise
