"""Removing what a party keeps of old rounds, so that its state folder does not grow."""

from collections.abc import Callable

from covey.client.base.state import StateFolder, StateReader
from covey.client.exchange.batches import BATCHES

_FIRST_KEPT = "first-round-kept"
_BY_CONTEXT = "swap/served", "swap/chosen"


def note_batch(state: StateFolder, number: int, digest: bytes) -> None:
    state.write(f"rounds/{number}/batch-digest", digest)


def noted_batch(state: StateReader, number: int) -> bytes:
    """The digest of the round's batch; empty if none was noted."""
    return state.read(f"rounds/{number}/batch-digest") or b""


def is_forgotten(state: StateFolder, number: int) -> bool:
    """Whether the round's records are gone. To play it again would lift its limits on transfers."""
    return number < int(state.read_json(_FIRST_KEPT) or 0)


def keep_only(state: StateFolder, rounds: range, context_of: Callable[[int], bytes]) -> None:
    """Remove the models, batches and transfers of all rounds but these, the latest ones."""
    if rounds.start <= 1:
        return
    state.write_json(_FIRST_KEPT, rounds.start)
    digests = (noted_batch(state, number) for number in rounds)
    contexts = tuple(context_of(number).hex() for number in rounds)
    kept = dict.fromkeys(_BY_CONTEXT, contexts)
    kept[BATCHES.folder] = tuple(digest.hex() for digest in digests if digest)
    for folder, starts in kept.items():
        for name in state.names(folder):
            if not name.startswith(starts):
                state.remove(f"{folder}/{name}")
    for name in state.names("rounds"):
        if name.isdecimal() and int(name) < rounds.start:
            state.remove(f"rounds/{name}")
