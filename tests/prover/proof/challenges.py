"""Watches or fixes the challenges of the Python prover and verifier."""

import random
from contextlib import contextmanager
from itertools import count
from unittest.mock import patch

from covey.prover.bn254.field import R
from covey.prover.proof.rounds import coordinate
from covey.prover.proof.transcript import Transcript


def some_challenges(seed=0):
    rng = random.Random(seed)
    return [rng.randrange(R) for _ in range(100)]


@contextmanager
def pinned(challenges):
    """Every transcript gives these challenges, whatever it holds."""

    def challenge(transcript):
        return next(vars(transcript).setdefault("pinned", iter(challenges)))

    with patch.object(Transcript, "challenge", challenge):
        yield


@contextmanager
def foreseen(number, value):
    """Every transcript gives this value in place of the challenge of that number."""
    draw = Transcript.challenge

    def challenge(transcript):
        drawn = draw(transcript)
        return value if next(vars(transcript).setdefault("numbers", count())) == number else drawn

    with patch.object(Transcript, "challenge", challenge):
        yield


@contextmanager
def recorded():
    """Yields a list that gains each challenge as it is drawn."""
    drawn, draw = [], Transcript.challenge

    def challenge(transcript):
        drawn.append(draw(transcript))
        return drawn[-1]

    with patch.object(Transcript, "challenge", challenge):
        yield drawn


def column_share(circuit, cell_challenges, column):
    """The weight of a column in the combination that is opened."""
    share = 1
    for bit, x in enumerate(map(coordinate, cell_challenges[circuit.column_power :])):
        share = share * (x if column >> bit & 1 else 1 - x) % R
    return share
