"""The caps that every other test here relies on do strike, and coverage does guide."""

import random
from contextlib import suppress

import pytest

from tests.fuzzing.harness import HEADROOM, Corpus, little_memory, little_time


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


def test_guidance_finds_in_turn_what_chance_would_not_find_at_once():
    def read(data):
        if data[0] != 1:
            return False
        if data[1] != 2:
            return False
        if data[2] != 3:
            return False
        return data[3] == 4

    def of_one_byte(rng, data):
        at = rng.randrange(4)
        return data[:at] + bytes([rng.randrange(8)]) + data[at + 1 :]

    corpus, found = Corpus(bytes(4), package=__name__), False
    for seed in range(400):
        data = corpus.mutated(random.Random(seed), of_one_byte)
        with corpus.watching(data):
            found |= read(data)
    assert found
