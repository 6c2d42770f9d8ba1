"""Which of a member's examples it trains on, and which it keeps for judging proposals.

A keyed hash of each input decides. So an example keeps its side when the file is reordered or
grows, and its duplicates join it.
"""

import hashlib
import secrets

import numpy as np

from covey.client.base.state import StateFolder
from covey.client.data.examples import DataError, Examples, Indices
from covey.client.project.relay_settings import FEWEST_TEST_EXAMPLES


def hold_out_key(state: StateFolder) -> bytes:
    return state.once("hold-out-key", lambda: secrets.token_bytes(32))


def hold_out(examples: Examples, share: float, key: bytes) -> tuple[Examples, Examples]:
    """The training examples and the test examples, each shuffled."""
    training, tests = hold_out_rows(examples, share, key)
    return examples.take(training), examples.take(tests)


def hold_out_rows(examples: Examples, share: float, key: bytes) -> tuple[Indices, Indices]:
    digests = b"".join(
        hashlib.blake2b(row.tobytes(), key=key, digest_size=8).digest() for row in examples.x
    )
    places = np.frombuffer(digests, "<u8") / 2.0**64
    order = np.argsort(places, kind="stable")
    tests = int((places < share).sum())
    if tests < FEWEST_TEST_EXAMPLES or len(examples) - tests < 2:
        raise DataError(
            f"relay.held_out = {share} splits {len(examples)} examples into {tests} for tests and "
            f"{len(examples) - tests} for training; a member needs {FEWEST_TEST_EXAMPLES} and 2"
        )
    return order[tests:], order[:tests]
