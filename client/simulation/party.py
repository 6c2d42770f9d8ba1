"""A simulated party's work from one partition to its next proof, as a task for any worker."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from covey.client.simulation.attacks import TAMPERING, inflate_scales
from covey.client.simulation.measures import Measured
from covey.client.simulation.world import Stage, World
from covey.client.training.learner import Learner
from covey.client.training.loss import TrainingError
from covey.coalition.merge.offers import Offer, RevealedBatch, by_layer
from covey.coalition.score import score_predictions
from covey.coalition.serving import ServingRule, select_neurons
from covey.prover.network.dequantise import dequantise
from covey.prover.network.inference import infer
from covey.prover.network.model import IntegerModel
from covey.prover.network.outputs import Outputs
from covey.prover.network.quantise import quantise


@dataclass(frozen=True)
class Proved:
    """A committed model, what a proof would state of it, and the score that follows."""

    model: IntegerModel
    outputs: Outputs
    score: int


@dataclass(frozen=True)
class Merged:
    neurons: int = 0
    left_out: list[int] = field(default_factory=list)
    measured: Measured | None = None


@dataclass(frozen=True)
class PartyRound:
    merged: Merged
    proved: Proved
    snapshot: bytes


def play(
    stage: Stage, number: int, parties: Mapping[int, bytes | None], mates: Mapping[int, Proved]
) -> dict[int, PartyRound]:
    """End the last round with the coalition `mates`, then train and prove in round `number`."""
    world = stage()
    batch = world.batch(number)
    inputs = world.architecture.input.encode(batch.x)
    coalition = _Coalition(world, number - 1, mates) if mates else None
    turns = {}
    for party, snapshot in parties.items():
        learner = world.learner(party, snapshot)
        merged = coalition.merge(party, learner) if coalition else Merged()
        if number <= world.settings.rounds:
            train_party(world, party, learner)
        model = _committed(world, number, party, learner)
        outputs = infer(model, inputs, _serving(world).signature)
        score = score_predictions(outputs.predictions, batch.y, world.settings.exchange.score)
        kept = learner.snapshot() if number <= world.settings.rounds else b""
        turns[party] = PartyRound(merged, Proved(model, outputs, score), kept)
    return turns


def train_party(world: World, party: int, learner: Learner) -> None:
    """Attackers can wreck a plain mean so far that training diverges. The party then keeps it."""
    if world.attack_of(party) == "free-ride":
        return
    before = learner.snapshot() if world.attackers else None
    try:
        learner.train()
    except TrainingError:
        if before is None:
            raise
        learner.restore(before)


def _committed(world: World, number: int, party: int, learner: Learner) -> IntegerModel:
    """An attacker keeps its good model to itself, and commits a changed copy."""
    if tamper := TAMPERING.get(world.attack_of(party)):
        changed = tamper(learner.float_model(), world.rng("attack", number, party))
        return quantise(changed, learner.calibration())
    return learner.quantise()


def _serving(world: World) -> ServingRule:
    return world.settings.exchange.serving(world.architecture)


class _Coalition:
    """The exchange of one round, with each member's neurons turned into floats once for all."""

    def __init__(self, world: World, number: int, mates: Mapping[int, Proved]) -> None:
        self._world, self._number, self._mates = world, number, mates
        self._floats = {mate: dequantise(proved.model) for mate, proved in mates.items()}
        victims = [model for mate, model in self._floats.items() if mate not in world.attackers]
        for mate, proved in mates.items():
            if victims and world.attack_of(mate) == "inflate":
                inflated = inflate_scales(proved.model, victims, world.settings.factor)
                self._floats[mate] = dequantise(inflated)
        self._architecture = world.architecture
        self._serving = _serving(world)
        batch, encoding = world.batch(number), self._architecture.input
        self._batch = RevealedBatch(encoding.decode(encoding.encode(batch.x)), batch.y)

    def merge(self, party: int, learner: Learner) -> Merged:
        world = self._world
        rng = random.Random(world.rng("choice", self._number, party).bytes(16))  # noqa: S311
        own = self._mates[party]
        selections = {
            sender: select_neurons(quotas, rng)
            for sender, mate in self._mates.items()
            if sender != party
            and (
                quotas := self._serving.quotas(
                    mate.outputs.signature, own.outputs.signature, own.score
                )
            )
        }
        offers = {
            sender: self._offer(sender, selection.wanted)
            for sender, selection in selections.items()
            if selection.wanted
        }
        outcome = learner.merge_offers(self._batch, list(offers.values()))
        is_honest = party not in world.attackers
        return Merged(
            sum(len(selection.asked) for selection in selections.values()),
            [sender for sender, reason in zip(offers, outcome.reasons, strict=True) if reason],
            world.measure(learner.module, self._number) if is_honest else None,
        )

    def _offer(self, sender: int, chosen: Sequence[int]) -> Offer:
        indices = by_layer(self._architecture, np.array(chosen, np.int64))
        layers = zip(self._floats[sender].neurons, indices, strict=True)
        rows = tuple(neurons[these] for neurons, these in layers)
        return Offer(self._mates[sender].outputs.predictions, tuple(indices), rows)
