"""Refusals that say only that the chain has moved on since it was last read."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from covey.client.chain.errors import ChainError, Reverted


def is_overtaken(error: ChainError, too_late: Collection[str]) -> bool:
    """`too_late` names the errors by which a protocol's contract says so."""
    return isinstance(error, Reverted) and error.name in too_late


@contextmanager
def unless_overtaken(too_late: Collection[str]) -> Iterator[None]:
    try:
        yield
    except Reverted as refusal:
        if not is_overtaken(refusal, too_late):
            raise
