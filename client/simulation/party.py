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
from covey.coalition.mismatch import choose_neurons, mismatched_neurons, transfer_budget
from covey.coalition.score import score_predictions
from covey.prover.network.dequantise import dequantise
from covey.prover.network.inference import infer
from covey.prover.network.model import IntegerModel
from covey.prover.network.outputs import Outputs, SignatureRule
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
        outputs = infer(model, inputs, _signature_rule(world))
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


def _signature_rule(world: World) -> SignatureRule:
    exchange = world.settings.exchange
    return SignatureRule(exchange.probes, exchange.signature_min_inputs)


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
        self._publishes = _signature_rule(world).publishes(self._architecture)
        batch, encoding = world.batch(number), self._architecture.input
        self._batch = RevealedBatch(encoding.decode(encoding.encode(batch.x)), batch.y)

    def merge(self, party: int, learner: Learner) -> Merged:
        world = self._world
        minimum = world.settings.exchange.minimum_score_for(self._architecture.classes)
        is_served = self._mates[party].score >= minimum
        rng = random.Random(world.rng("choice", self._number, party).bytes(16))  # noqa: S311
        choices = {
            sender: self._choose(sender, party, rng)
            for sender in self._mates
            if sender != party and is_served
        }
        offers = {
            sender: self._offer(sender, chosen) for sender, chosen in choices.items() if chosen
        }
        outcome = learner.merge_offers(self._batch, list(offers.values()))
        is_honest = party not in world.attackers
        return Merged(
            sum(map(len, choices.values())),
            [sender for sender, reason in zip(offers, outcome.reasons, strict=True) if reason],
            world.measure(learner.module, self._number) if is_honest else None,
        )

    def _choose(self, sender: int, receiver: int, rng: random.Random) -> list[int]:
        exchange = self._world.settings.exchange
        first, second = (self._mates[mate].outputs.signature for mate in (sender, receiver))
        mismatched = mismatched_neurons(self._publishes, first, second, exchange.mismatch_bits)
        budget = transfer_budget(len(mismatched), self._architecture.neurons, exchange.share)
        return choose_neurons(mismatched, budget, rng)

    def _offer(self, sender: int, chosen: Sequence[int]) -> Offer:
        indices = by_layer(self._architecture, np.array(chosen, np.int64))
        layers = zip(self._floats[sender].neurons, indices, strict=True)
        rows = tuple(neurons[these] for neurons, these in layers)
        return Offer(self._mates[sender].outputs.predictions, tuple(indices), rows)
