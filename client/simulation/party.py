"""A simulated party's work from one partition to its next proof, as a task for any worker."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

from numpy.typing import NDArray

from covey.client.simulation.attacks import TAMPERING, inflate_scales
from covey.client.simulation.measures import Measured
from covey.client.simulation.world import World, WorldMaker
from covey.client.training.learner import Learner, Received
from covey.coalition.reciprocity import Credit
from covey.coalition.score import MILLION
from covey.coalition.serving import Bits, ServingRule, select_neurons
from covey.prover.constraints.builder import Bytes
from covey.prover.network.inference import logits_of, signature_of
from covey.prover.network.model import IntegerModel
from covey.prover.network.quantise import quantise
from covey.prover.network.weights import neuron_bytes
from covey.prover.tallies.counting import Tally, tally
from covey.prover.tallies.task import Metric, Task


@dataclass(frozen=True)
class Proved:
    """A committed model, what a proof would state of it, and the score that follows.

    `credit` is the party's standing with each peer that it has left unserved.
    """

    model: IntegerModel
    tallies: dict[Metric, Tally]
    signature: Bits
    score: int
    credit: Mapping[int, Credit] = field(default_factory=dict)


@dataclass(frozen=True)
class Merged:
    neurons: int = 0
    left_out: list[int] = field(default_factory=list)
    measured: Measured | None = None
    credit: Mapping[int, Credit] = field(default_factory=dict)


@dataclass(frozen=True)
class PartyRound:
    merged: Merged
    proved: Proved
    snapshot: bytes


def play(
    make_world: WorldMaker,
    number: int,
    parties: Mapping[int, bytes | None],
    mates: Mapping[int, Proved],
) -> dict[int, PartyRound]:
    """End the last round with the coalition `mates`, then train and prove in round `number`."""
    world = make_world()
    batch = world.batch(number)
    inputs, probes = world.architecture.input.encode(batch.x), world.probes(number)
    coalition = _Coalition(world, number - 1, mates) if mates else None
    turns = {}
    for party, snapshot in parties.items():
        learner = world.learner(party, snapshot, number)
        merged = coalition.merge(party, learner) if coalition else Merged()
        if number <= world.settings.rounds and world.attack_of(party) != "free-ride":
            learner.train()
        model = _committed(world, number, party, learner)
        tallies = tallies_of(world.schema.task, model, inputs, batch.y)
        signature = signature_of(model, probes, _serving(world).signature)
        score = tallies[world.score_metric].score(MILLION)
        kept = learner.snapshot() if number <= world.settings.rounds else b""
        proved = Proved(model, tallies, signature, score, merged.credit)
        turns[party] = PartyRound(merged, proved, kept)
    return turns


def tallies_of(
    task: Task, model: IntegerModel, inputs: Bytes, labels: NDArray[Any]
) -> dict[Metric, Tally]:
    """What a proof would state of each of the task's metrics."""
    logits, scale = logits_of(model, inputs), model.scales[-1]
    return {metric: tally(task, metric, logits, labels, scale) for metric in task.metrics}


def _committed(world: World, number: int, party: int, learner: Learner) -> IntegerModel:
    """The model that a party commits. An attacker keeps its good one, and commits a copy."""
    if tamper := TAMPERING.get(world.attack_of(party)):
        changed = tamper(learner.float_model(), world.rng("attack", number, party))
        return quantise(changed, learner.calibration())
    return learner.quantise()


def _serving(world: World) -> ServingRule:
    return world.settings.exchange.serving(world.architecture, world.frozen)


class _Coalition:
    """The exchange of one round, with each member's neurons laid out once for all."""

    def __init__(self, world: World, number: int, mates: Mapping[int, Proved]) -> None:
        self._world, self._number, self._mates = world, number, mates
        self._architecture = world.architecture
        self._serving = _serving(world)
        batch = world.batch(number)
        self._inputs, self._labels = self._architecture.input.encode(batch.x), batch.y
        self._whole = {mate: self._everything_of(mate) for mate in mates}

    def merge(self, party: int, learner: Learner) -> Merged:
        world = self._world
        rng = random.Random(world.rng("choice", self._number, party).bytes(16))  # noqa: S311
        own = self._mates[party]
        selections = {
            sender: select_neurons(quotas, rng)
            for sender, mate in self._mates.items()
            if sender != party
            and world.attack_of(sender) != "withhold"
            and own.credit.get(sender, Credit()).allows(self._number)
            and (quotas := self._serving.quotas(mate.signature, own.signature, own.score))
        }
        credit = dict(own.credit)
        if world.attack_of(party) == "withhold":
            for sender in selections:
                credit[sender] = credit.get(sender, Credit()).after_serving(self._number)
        offers = {
            sender: self._offer(sender, selection.wanted)
            for sender, selection in selections.items()
            if selection.wanted
        }
        outcome = learner.merge(
            world.schema.task, self._inputs, self._labels, list(offers.values())
        )
        is_honest = party not in world.attackers
        return Merged(
            sum(len(selection.asked) for selection in selections.values()),
            [sender for sender, reason in zip(offers, outcome.reasons, strict=True) if reason],
            world.measure(learner.module, self._number) if is_honest else None,
            credit,
        )

    def _offer(self, sender: int, chosen: Sequence[int]) -> Received:
        whole = self._whole[sender]
        return replace(whole, rows={number: whole.rows[number] for number in chosen})

    def _everything_of(self, sender: int) -> Received:
        world, proved = self._world, self._mates[sender]
        model = proved.model
        if world.attack_of(sender) == "inflate":
            victims = [
                one.model for mate, one in self._mates.items() if mate not in world.attackers
            ]
            model = inflate_scales(model, victims or [model], world.settings.factor)
        layers = (neuron_bytes(model.parameters[node]) for node in self._architecture.weight_shapes)
        rows = dict(enumerate(chain.from_iterable(layers)))
        return Received(proved.tallies, model.multipliers, model.scales, rows)
