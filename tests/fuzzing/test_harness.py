"""The caps that every other test here relies on do strike."""

from contextlib import suppress

import pytest

from tests.fuzzing.harness import HEADROOM, little_memory, little_time


def test_a_hang_fails_even_in_a_reader_that_catches_every_error():
    def hang():
        while True:
            with suppress(Exception):
                sum(range(1000))

    with pytest.raises(pytest.fail.Exception, match="seed 7 hangs"), little_time("seed 7", 0.02):
        hang()


def test_memory_that_is_only_reserved_counts():
    with little_memory(), pytest.raises(MemoryError):
        bytes(2 * HEADROOM)
