"""What a simulation's settings stand for: each party's data, the test batches and the graph."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import networkx as nx
import numpy as np
from torch import nn

from covey.client.data.examples import DataError, Examples, RawData
from covey.client.data.idx import idx_images
from covey.client.data.names import class_name, in_natural_order
from covey.client.data.samples import SAMPLES
from covey.client.data.schema import Schema, fit_schema
from covey.client.data.sources import read_data
from covey.client.data.splits import split_indices
from covey.client.project.exchange_settings import SMALLEST_BATCH, USUAL_BATCH
from covey.client.relay.hold_out import hold_out
from covey.client.simulation.attacks import (
    Trigger,
    blended_pattern,
    corner_patch,
    flip_labels,
    plant_backdoor,
    shuffle_labels,
)
from covey.client.simulation.measures import Measured, measure
from covey.client.simulation.settings import Simulation
from covey.client.training.learner import Learner
from covey.client.training.networks import build_network
from covey.coalition.game.rules import random_graph
from covey.prover.network.architecture import Architecture

_HELD_OUT_SHARE, _LARGEST_POOL_SHARE = 0.2, 0.4
_SCALING_EXAMPLES = 2048


@dataclass(frozen=True, eq=False)
class World:
    """`pool` is the organizer's, in the order in which rounds use it. Nothing sees `held_out`.

    In a relay, each member judges proposals on its `private_tests`, whose labels no attack changes.
    """

    settings: Simulation
    schema: Schema
    initial: Callable[[], nn.Module]
    shares: list[Examples]
    pool: Examples
    held_out: Examples
    attackers: frozenset[int]
    graph: nx.Graph
    game_seed: Callable[[int], bytes]
    private_tests: Sequence[Examples] = ()
    trigger: Trigger | None = None

    @property
    def honest(self) -> list[int]:
        return [party for party in range(len(self.shares)) if party not in self.attackers]

    @property
    def present(self) -> list[int]:
        everyone = list(range(len(self.shares)))
        return self.honest if self.settings.attack_kind == "absent" else everyone

    @property
    def architecture(self) -> Architecture:
        return self._learner[0].architecture

    def attack_of(self, party: int) -> str | None:
        return self.settings.attack_kind if party in self.attackers else None

    def batch(self, number: int) -> Examples:
        """Rounds count from 1, and the closing round has a batch too."""
        size = len(self.pool) // (self.settings.rounds + 1)
        return self.pool.take(slice((number - 1) * size, number * size))

    def measure(self, module: nn.Module, number: int) -> Measured:
        """Measure on all held-out examples after the last round, and on a sample before it."""
        if number >= self.settings.rounds:
            return measure(module, self.held_out, self.trigger)
        return measure(module, self.held_out.take(slice(self.settings.curve_examples)), None)

    def rng(self, purpose: str, *numbers: int) -> np.random.Generator:
        return _rng(self.settings.seed, purpose, *numbers)

    def learner(self, party: int, snapshot: bytes | None) -> Learner:
        """A process has one learner, which takes each party's place in turn."""
        learner, initial = self._learner
        learner.examples = self.shares[party]
        learner.restore(snapshot or initial)
        return learner

    @cached_property
    def _learner(self) -> tuple[Learner, bytes]:
        training, merging = self.settings.training, self.settings.merge
        learner = Learner(self.initial(), self.schema.encoding(), self.shares[0], training, merging)
        return learner, learner.snapshot()


Stage = Callable[[], World]
"""What a task is given in place of its world, which every worker builds for itself."""


@lru_cache(maxsize=1)
def build_world(settings_json: str) -> World:
    settings = Simulation.model_validate_json(settings_json, strict=False)
    seed = settings.seed
    training, pool, held_out = _three_ways(settings)
    labels = np.concatenate(
        [np.unique(part.required_labels()) for part in (training, pool, held_out)]
    )
    schema = fit_schema(pool, in_natural_order(set(map(class_name, labels))))

    kept = _rng(seed, "examples").permutation(len(training))[: settings.examples]
    dealt = split_indices(
        training.required_labels()[kept], settings.parties, settings.split, _rng(seed, "split")
    )
    shares = [schema.apply(training.take(kept[indices])) for indices in dealt]
    private_tests = []
    if settings.protocol == "relay":
        for party, share in enumerate(shares):
            salt = _rng(seed, "hold out", party).bytes(32)
            shares[party], tests = hold_out(share, settings.relay.held_out, salt)
            private_tests.append(tests)
    attackers = _rng(seed, "attackers").permutation(settings.parties)[: settings.attackers].tolist()
    scaled_pool = schema.apply(pool)
    trigger = _trigger(settings, scaled_pool)
    for party in attackers:
        rng = _rng(seed, "labels", party)
        if settings.attack_kind in ("shuffle-labels", "lie"):
            shares[party] = shuffle_labels(shares[party], settings.shuffled, rng)
        elif settings.attack_kind == "flip-labels":
            shares[party] = flip_labels(shares[party], len(schema.classes))
        elif trigger is not None:
            shares[party] = plant_backdoor(shares[party], trigger, rng)
    return World(
        settings,
        schema,
        lambda: build_network(settings.model, schema.shape, len(schema.classes), seed),
        shares,
        scaled_pool,
        schema.apply(held_out),
        frozenset(attackers),
        random_graph(settings.parties, settings.degree, seed),
        lambda number: _rng(seed, "game", number).bytes(32),
        private_tests,
        trigger,
    )


def _trigger(settings: Simulation, sample: Examples) -> Trigger | None:
    if settings.attack_kind == "blended-backdoor":
        return blended_pattern(sample.x, _rng(settings.seed, "trigger"))
    return corner_patch(sample.x) if settings.attack_kind == "backdoor" else None


def _three_ways(settings: Simulation) -> tuple[RawData, RawData, RawData]:
    """Training examples, the test pool and the held-out examples, which share none.

    A relay has no pool, and gets in its place a sample of the training examples to scale by.
    """
    training, test = _read(settings.data, settings.label, settings.features)
    rng, count = _rng(settings.seed, "tests"), len(training)
    if test is None:
        held, rest = np.split(rng.permutation(count), [max(1, round(_HELD_OUT_SHARE * count))])
        if settings.protocol == "exchange":
            size = _pool_size(settings, int(_LARGEST_POOL_SHARE * count))
            return training.take(rest[size:]), training.take(rest[:size]), training.take(held)
        training, test = training.take(rest), training.take(held)
    if settings.protocol == "relay":
        sample = rng.permutation(len(training))[:_SCALING_EXAMPLES]
        return training, training.take(sample), test.take(rng.permutation(len(test)))
    # By class, since a test file may be sorted by it.
    labels = test.required_labels()
    halves = [np.array_split(np.flatnonzero(labels == name), 2) for name in np.unique(labels)]
    first, second = (rng.permutation(np.concatenate(half)) for half in zip(*halves, strict=True))
    return training, test.take(first[: _pool_size(settings, len(first))]), test.take(second)


def _pool_size(settings: Simulation, available: int) -> int:
    batches = settings.rounds + 1
    size = settings.exchange.test_inputs or max(
        SMALLEST_BATCH, min(USUAL_BATCH, available // batches)
    )
    if size * batches > available:
        raise DataError(
            f"{settings.rounds} rounds and the closing one need {size * batches} test examples, "
            f"but {settings.data} can spare {available}; simulate fewer rounds"
        )
    return size * batches


@lru_cache(maxsize=1)
def _read(
    data: str, label: str | None, features: tuple[str, ...] | None
) -> tuple[RawData, RawData | None]:
    """The data, and its test set where it has one of its own."""
    path = Path(data)
    is_sample = data in SAMPLES and not path.exists()
    raw = SAMPLES[data]() if is_sample else read_data(path, label=label, features=features)
    if (is_sample or raw.features is None) and (label, features) != (None, None):
        raise DataError(f"`label` and `features` name columns of a CSV file, and {data} is none")
    training, test = idx_images(path) if path.is_dir() else (None, None)
    return raw, read_data(test) if training and test else None


def _rng(seed: int, purpose: str, *numbers: int) -> np.random.Generator:
    """One stream for each purpose, so that changing one setting leaves the other draws alone."""
    tag = int.from_bytes(hashlib.sha256(purpose.encode()).digest()[:4])
    return np.random.default_rng([tag, seed, *numbers])
