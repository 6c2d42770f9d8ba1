"""The relay protocol in a simulated world, as one task."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import nn

from covey.client.relay.learner import RelayLearner
from covey.client.relay.planning import planned_passes
from covey.client.simulation.attacks import noisy, stretch
from covey.client.simulation.relay_turns import SimulatedRelay, Tamper
from covey.client.simulation.results import Measurements, RelayOutcome
from covey.client.simulation.world import World, WorldMaker
from covey.client.training.evaluate import float_outputs
from covey.client.training.weights import dump_tensors, load_tensors
from covey.coalition.voting.conduct import Conduct
from covey.prover.tallies.counting import measure

# One who knows the rule stretches its update to every bound, and declares the heaviest weight.
_ADAPTIVE, _BEYOND_EVERY_LIMIT = "adaptive-backdoor", 1000


def simulate_relay(make_world: WorldMaker) -> tuple[RelayOutcome, list[Measurements]]:
    """How the relay went, and its learning curve.

    Under a limit of `turns`, the curve ends with the last proposal, as a real relay does.
    """
    world = make_world()
    settings, members = world.settings, world.present
    scratch = world.initial()
    learners = [_learner(world, party, scratch) for party in members]
    turns_a_round = 1 if settings.parallel else len(members)
    relay = _relay(world, learners, settings.rounds * turns_a_round)
    proposals, curve = [], [world.measure(relay.module, 0)]
    for one in relay.sums(_declared(world, learners)) if settings.parallel else relay.turns():
        partner = None if one.partner is None else members[one.partner]
        votes = {members[validator]: vote for validator, vote in one.votes.items()}
        proposals.append(replace(one, partner=partner, votes=votes))
        curve += curve[-1:] * ((one.round - 1) // turns_a_round + 2 - len(curve))
        if one.accepted:
            curve[-1] = world.measure(relay.module, 0)
    last = max(len(curve) - 1, 1) if settings.turns else settings.rounds
    curve = [*(curve + curve[-1:] * last)[1:last], world.measure(relay.module, settings.rounds)]

    if not settings.parallel:
        examples = sum(learner.lots.accepted_examples() for learner in learners)
    elif any(one.accepted for one in proposals):
        examples = sum(len(world.shares[party]) for party in members)
    else:
        examples = 0
    too_few = [party for party, one in zip(members, learners, strict=True) if not one.votes]
    outcome = RelayOutcome(proposals, examples, too_few, _sealed_results(world, relay.module))
    return outcome, [dict.fromkeys(world.honest, measured) for measured in curve]


def _learner(world: World, party: int, scratch: nn.Module) -> RelayLearner:
    settings, parallel = world.settings, world.settings.parallel
    if privacy := world.private_training(planned_passes(parallel=parallel)):
        privacy.rng = world.rng("privacy", party)
    share, tests, step = world.shares[party], world.private_tests[party], world.training_step
    return RelayLearner(scratch, share, tests, settings.training, settings.relay, step, privacy)


def _relay(world: World, learners: Sequence[RelayLearner], turns: int) -> SimulatedRelay:
    settings = world.settings
    attacks = [world.attack_of(party) for party in world.present]

    def conduct(validator: int, partner: int | None) -> Conduct:
        """How a validator votes. Liars back each other's proposals, and oppose the rest."""
        if attacks[validator] != "lie":
            return Conduct.HONEST
        return Conduct.HIGH if partner is not None and attacks[partner] == "lie" else Conduct.LOW

    factors = settings.stretches | ({_ADAPTIVE: _BEYOND_EVERY_LIMIT} if settings.parallel else {})
    tampers: dict[str | None, Tamper] = {"noise": partial(_add_noise, world.rng("attack"))}
    tampers |= {attack: partial(stretch, factor=factor) for attack, factor in factors.items()}
    return SimulatedRelay(
        world.initial(),
        learners,
        settings.relay.model_copy(update={"rounds": min(turns, settings.turns or turns)}),
        seed=settings.seed,
        conduct=conduct,
        tamper={at: tampers[attack] for at, attack in enumerate(attacks) if attack in tampers},
    )


def _declared(world: World, learners: Sequence[RelayLearner]) -> list[int]:
    return [
        learner.declared_examples * (_BEYOND_EVERY_LIMIT if attack == _ADAPTIVE else 1)
        for learner, attack in zip(learners, map(world.attack_of, world.present), strict=True)
    ]


def _sealed_results(world: World, module: nn.Module) -> dict[int, dict[str, float]]:
    results, task = {}, world.schema.task
    for party in world.present:
        if len(sealed := world.sealed[party]):
            values = measure(task, float_outputs(module, sealed.x, task.kind), sealed.y)
            results[party] = {str(name): one for name, one in values.items() if one is not None}
    return results


def _add_noise(rng: np.random.Generator, _start: bytes, weights: bytes) -> bytes:
    tensors = load_tensors(weights)
    for name in sorted(tensors):
        if tensors[name].ndim > 1:
            tensors[name] = torch.from_numpy(noisy(tensors[name].numpy(), rng))
    return dump_tensors(tensors)
