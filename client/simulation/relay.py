"""The relay protocol in a simulated world. One member works at a time, so it is one task."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch

from covey.client.relay.learner import PLANNED_PASSES, RelayLearner
from covey.client.simulation.attacks import noisy
from covey.client.simulation.relay_turns import SimulatedProposal, SimulatedRelay
from covey.client.simulation.results import Measurements
from covey.client.simulation.world import World, WorldMaker
from covey.client.training.weights import dump_tensors, dump_weights, load_tensors, load_weights
from covey.coalition.voting.conduct import Conduct


def simulate_relay(
    make_world: WorldMaker,
) -> tuple[list[SimulatedProposal], int, list[Measurements]]:
    """The proposals, the number of examples behind the accepted ones, and the learning curve.

    Under a limit of `turns`, the curve ends with the last proposal, as a real relay does.
    """
    world = make_world()
    members, last = world.present, world.settings.rounds
    relay = _relay(world)
    proposals, accepted = [], {0: dump_weights(relay.module)}
    for proposal in relay.run():
        votes = {members[validator]: vote for validator, vote in proposal.votes.items()}
        proposals.append(replace(proposal, partner=members[proposal.partner], votes=votes))
        if proposal.accepted:
            accepted[(proposal.round - 1) // len(members) + 1] = dump_weights(relay.module)
    if world.settings.turns:
        last = (proposals[-1].round - 1) // len(members) + 1 if proposals else 1
    module, curve = world.initial(), []
    for number in range(1, last + 1):
        load_weights(module, accepted[max(known for known in accepted if known <= number)])
        measured = world.measure(module, number if number < last else world.settings.rounds)
        curve.append(dict.fromkeys(world.honest, measured))
    return proposals, relay.accepted_examples(), curve


def _relay(world: World) -> SimulatedRelay:
    settings, members = world.settings, world.present
    attacks = [world.attack_of(party) for party in members]

    def conduct(validator: int, partner: int) -> Conduct:
        """How a validator votes. Liars back each other's proposals, and oppose the rest."""
        if attacks[validator] != "lie":
            return Conduct.HONEST
        return Conduct.HIGH if attacks[partner] == "lie" else Conduct.LOW

    def learner(party: int) -> RelayLearner:
        if privacy := world.private_training(PLANNED_PASSES):
            privacy.rng = world.rng("privacy", party)
        share, tests, step = world.shares[party], world.private_tests[party], world.training_step
        return RelayLearner(scratch, share, tests, settings.training, settings.relay, step, privacy)

    scratch, add_noise = world.initial(), partial(_add_noise, world.rng("attack"))
    turns = settings.rounds * len(members)
    return SimulatedRelay(
        world.initial(),
        [*map(learner, members)],
        settings.relay.model_copy(update={"rounds": min(turns, settings.turns or turns)}),
        seed=settings.seed,
        conduct=conduct,
        tamper={member: add_noise for member, attack in enumerate(attacks) if attack == "noise"},
    )


def _add_noise(rng: np.random.Generator, weights: bytes) -> bytes:
    tensors = load_tensors(weights)
    for name in sorted(tensors):
        if tensors[name].ndim > 1:
            tensors[name] = torch.from_numpy(noisy(tensors[name].numpy(), rng))
    return dump_tensors(tensors)
