"""The relay protocol in a simulated world. One member works at a time, so it is one task."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch

from covey.client.simulation.attacks import noisy
from covey.client.simulation.relay_turns import SimulatedProposal, SimulatedRelay
from covey.client.simulation.results import Measurements
from covey.client.simulation.world import Stage, World
from covey.client.training.weights import dump_tensors, dump_weights, load_tensors, load_weights
from covey.coalition.voting.power import Conduct


def simulate_relay(stage: Stage) -> tuple[list[SimulatedProposal], int, list[Measurements]]:
    """The proposals, the number of examples behind the accepted ones, and the learning curve."""
    world = stage()
    members, last = world.present, world.settings.rounds
    relay = _relay(world)
    proposals, accepted = [], {0: dump_weights(relay.module)}
    for proposal in relay.run():
        votes = {members[validator]: vote for validator, vote in proposal.votes.items()}
        proposals.append(replace(proposal, partner=members[proposal.partner], votes=votes))
        if proposal.accepted:
            accepted[(proposal.round - 1) // len(members) + 1] = dump_weights(relay.module)
    module, curve = world.initial(), []
    for number in range(1, last + 1):
        load_weights(module, accepted[max(known for known in accepted if known <= number)])
        curve.append(dict.fromkeys(world.honest, world.measure(module, number)))
    return proposals, relay.accepted_examples(), curve


def _relay(world: World) -> SimulatedRelay:
    settings, members = world.settings, world.present
    attacks = [world.attack_of(party) for party in members]

    def conduct(validator: int, partner: int) -> Conduct:
        """Liars vote for each other's proposals, trained on wrong labels, and against the rest."""
        if attacks[validator] != "lie":
            return Conduct.HONEST
        return Conduct.HIGH if attacks[partner] == "lie" else Conduct.LOW

    add_noise = partial(_add_noise, world.rng("attack"))
    return SimulatedRelay(
        world.initial(),
        [world.shares[party] for party in members],
        settings.training,
        settings.relay.model_copy(update={"rounds": settings.rounds * len(members)}),
        seed=settings.seed,
        tests=[world.private_tests[party] for party in members],
        conduct=conduct,
        tamper={member: add_noise for member, attack in enumerate(attacks) if attack == "noise"},
    )


def _add_noise(rng: np.random.Generator, weights: bytes) -> bytes:
    tensors = load_tensors(weights)
    for name in sorted(tensors):
        if tensors[name].ndim > 1:
            tensors[name] = torch.from_numpy(noisy(tensors[name].numpy(), rng))
    return dump_tensors(tensors)
