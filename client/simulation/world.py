"""What a simulation's settings stand for: each party's data, the test batches and the graph."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING

import networkx as nx
import numpy as np
from torch import nn

from covey.client.data.examples import Examples
from covey.client.data.schema import Schema
from covey.client.exchange.graph import members_graph
from covey.client.project.model_code import model_in, training_step_in
from covey.client.relay.hold_out import split_rows
from covey.client.relay.planning import planned_passes
from covey.client.simulation.attacks import (
    Trigger,
    blended_pattern,
    corner_patch,
    flip_labels,
    plant_backdoor,
    shuffle_labels,
)
from covey.client.simulation.data import simulation_data
from covey.client.simulation.measures import Measured, measure
from covey.client.simulation.of_project import named_addresses
from covey.client.simulation.settings import ATTACKS_ON_CLASSES, InvalidSimulation, Simulation
from covey.client.training.divergence import train_or_undo
from covey.client.training.learner import Learner
from covey.client.training.networks import build_network
from covey.client.training.train import TrainingStep, seeded
from covey.client.training.weights import InvalidWeights, load_weights
from covey.coalition.game.rules import random_graph
from covey.prover.constraints.builder import Bytes
from covey.prover.network.architecture import Architecture
from covey.prover.tallies.probes import draw_probes
from covey.prover.tallies.task import Metric, TaskKind

if TYPE_CHECKING:
    from covey.client.training.privacy import PrivateTraining

_USUAL_DEGREE = 3


@dataclass(frozen=True, eq=False)
class World:
    """A simulation's parties and data. `pool` is in the rounds' order; none sees `held_out`.

    In a relay, each member judges proposals on its `private_tests`, whose labels no attack changes,
    and keeps `sealed` for its closing result.
    """

    settings: Simulation
    schema: Schema
    initial_model: nn.Module
    shares: list[Examples]
    pool: Examples
    held_out: Examples
    attackers: frozenset[int]
    graph: nx.Graph
    private_tests: Sequence[Examples] = ()
    sealed: Sequence[Examples] = ()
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

    @cached_property
    def training_step(self) -> TrainingStep | None:
        code = self.settings.model_code
        return training_step_in(code) if code else None

    @property
    def score_metric(self) -> Metric:
        return self.settings.exchange.metric(self.schema.task)

    def initial(self) -> nn.Module:
        return copy.deepcopy(self.initial_model)

    def probes(self, number: int) -> Bytes:
        """The public inputs on which a round's signatures are taken."""
        seed = self.rng("probes", number).bytes(32)
        return draw_probes(seed, self.architecture.input, self.settings.exchange.probes)

    def game_seed(self, number: int) -> bytes:
        return self.rng("game", number).bytes(32)

    @property
    def frozen(self) -> list[int]:
        """The nodes whose weights are frozen."""
        return list(compress(self.architecture.weight_shapes, self._learner[0].frozen_layers))

    def attack_of(self, party: int) -> str | None:
        return self.settings.attack_kind if party in self.attackers else None

    def batch(self, number: int) -> Examples:
        """A round's test batch. Rounds count from 1, and the closing round has a batch too."""
        size = len(self.pool) // (self.settings.rounds + 1)
        return self.pool.take(slice((number - 1) * size, number * size))

    def measure(self, module: nn.Module, number: int) -> Measured:
        """Measure on all held-out examples after the last round, and on a sample before it."""
        if number >= self.settings.rounds:
            return measure(module, self.schema.task, self.held_out, self.trigger)
        sample = self.held_out.take(slice(self.settings.curve_examples))
        return measure(module, self.schema.task, sample, None)

    def rng(self, purpose: str, *numbers: int) -> np.random.Generator:
        return self.settings.rng(purpose, *numbers)

    def private_training(self, passes: int) -> "PrivateTraining | None":
        """DP-SGD with a budget spread over this many trainings, if the settings ask for it."""
        if self.settings.privacy is None:
            return None
        from covey.client.training.privacy import PrivateTraining

        return PrivateTraining(self.settings.privacy, passes * self.settings.training.epochs)

    def train(self, module: nn.Module, examples: Examples, party: int, number: int) -> None:
        """A baseline's training in round `number`, with the same step and privacy as a party's."""
        privacy = self._privacy_of(party, examples, number)
        training = self.settings.training
        if self.settings.parallel and not privacy:
            from covey.client.relay.learner import training_for_sums  # SciPy is slow to import

            training = training_for_sums(training, module, examples)
        train_or_undo(module, examples, training, self.training_step, privacy)

    def learner(self, party: int, snapshot: bytes | None, number: int = 1) -> Learner:
        """This process's one learner, set to take the party's place in round `number`."""
        learner, initial = self._learner
        learner.examples = self.shares[party]
        learner.restore(snapshot or initial)
        self._privacy_of(party, learner.examples, number)
        return learner

    def _privacy_of(self, party: int, examples: Examples, number: int) -> "PrivateTraining | None":
        if privacy := self._privacy:
            privacy.rng = self.rng("privacy", party, number)
            privacy.assume_spent(number - 1, examples, self.settings.training)
        return privacy

    @cached_property
    def _privacy(self) -> "PrivateTraining | None":
        if self.settings.parallel:  # A baseline's budget lasts as long as a member's.
            return self.private_training(min(self.settings.rounds, planned_passes(parallel=True)))
        return self.private_training(self.settings.rounds)

    @cached_property
    def _learner(self) -> tuple[Learner, bytes]:
        settings, encoding = self.settings, self.schema.centred_encoding()
        learner = Learner(
            self.initial(),
            encoding,
            self.shares[0],
            settings.training,
            settings.merge,
            self.training_step,
            self._privacy,
        )
        return learner, learner.snapshot()


WorldMaker = Callable[[], World]
"""What a task is given in place of its world, which every worker builds for itself."""


@lru_cache(maxsize=1)
def build_world(settings_json: str, _stamp: str) -> World:
    """Build the world of these settings. The stamp keeps it from outliving its files."""
    settings = Simulation.model_validate_json(settings_json, strict=False)
    schema, shares, pool, held_out = simulation_data(settings)
    if schema.kind is not TaskKind.CLASS and settings.attack_kind in ATTACKS_ON_CLASSES:
        raise InvalidSimulation(
            f"the attack {settings.attack_kind} needs classes; try shuffle-labels for this task"
        )
    private_tests, sealed = [], []
    if settings.protocol == "relay":
        for party, share in enumerate(shares):
            key, is_private = settings.rng("hold out", party).bytes(32), bool(settings.privacy)
            rows = split_rows(share, settings.relay, key, is_private)
            shares[party] = share.take(rows.training)
            private_tests.append(share.take(rows.voting))
            sealed.append(share.take(rows.sealed))
    order = settings.rng("attackers").permutation(settings.parties)
    attackers = order[: settings.attackers].tolist()
    trigger = _trigger(settings, pool)
    for party in attackers:
        rng = settings.rng("labels", party)
        if settings.attack_kind in ("shuffle-labels", "lie"):
            shares[party] = shuffle_labels(shares[party], settings.shuffled, rng)
        elif settings.attack_kind == "flip-labels":
            shares[party] = flip_labels(shares[party], schema.task.size)
        elif trigger is not None:
            shares[party] = plant_backdoor(shares[party], trigger, rng)
    return World(
        settings,
        schema,
        _initial_model(settings, schema),
        shares,
        pool,
        held_out,
        frozenset(attackers),
        _graph(settings),
        private_tests,
        sealed,
        trigger,
    )


def _trigger(settings: Simulation, sample: Examples) -> Trigger | None:
    if settings.attack_kind == "blended-backdoor":
        return blended_pattern(sample.x, settings.rng("trigger"))
    has_patch = settings.attack_kind in ("backdoor", "adaptive-backdoor")
    return corner_patch(sample.x) if has_patch else None


def _initial_model(settings: Simulation, schema: Schema) -> nn.Module:
    if code := settings.model_code:
        with seeded(settings.seed):
            module = model_in(code, schema)
    else:
        module = build_network(settings.model, schema.shape, schema.task.size, settings.seed)
    if settings.initial_weights:
        try:
            load_weights(module, Path(settings.initial_weights).read_bytes())
        except InvalidWeights as error:
            raise InvalidWeights(f"{settings.initial_weights}: {error}") from error
    return module


def _graph(settings: Simulation) -> nx.Graph:
    """The game's graph: the organizer's own for a project or sites, and else a random one."""
    graph = settings.exchange.graph
    members = list(settings.addresses) or named_addresses(graph)
    if len(members) > settings.parties:
        raise InvalidSimulation(
            f"exchange.graph names {len(members)} members, and there are {settings.parties} "
            "parties: say which they are with --set addresses=A,B,..."
        )
    if settings.degree is not None and members:
        raise InvalidSimulation("`degree` draws a graph of its own, which names no members")
    if settings.degree is None and (settings.project or settings.sites or members):
        unnamed = map(str, range(len(members), settings.parties))
        return members_graph(graph, [*members, *unnamed])[0]
    degree = _USUAL_DEGREE if settings.degree is None else settings.degree
    return random_graph(settings.parties, degree, settings.seed)
