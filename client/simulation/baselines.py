"""What Covey is compared with, on the same data, initial model, training and attackers."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from covey.client.data.examples import Examples
from covey.client.simulation.attacks import TAMPERING, inflate, stretch
from covey.client.simulation.measures import Measured
from covey.client.simulation.results import Measurements
from covey.client.simulation.workers import Workers
from covey.client.simulation.world import WorldMaker
from covey.client.training.weights import dump_tensors, dump_weights, load_tensors, load_weights

Aggregate = Callable[[Tensor, Tensor], Tensor]
"""From one tensor of every party, stacked, and their numbers of examples, to the server's."""


def alone(make_world: WorldMaker, workers: Workers) -> list[Measurements]:
    honest = make_world().honest
    curves = workers.run(partial(_train_on, make_world, [party]) for party in honest)
    return [dict(zip(honest, one, strict=True)) for one in zip(*curves, strict=True)]


def centralised(make_world: WorldMaker, workers: Workers) -> list[Measurements]:
    """One model on all honest parties' data: what no federation is expected to beat."""
    honest = make_world().honest
    (curve,) = workers.run([partial(_train_on, make_world, honest)])
    return [dict.fromkeys(honest, one) for one in curve]


def _train_on(make_world: WorldMaker, parties: Sequence[int]) -> list[Measured]:
    world = make_world()
    examples = Examples.joined([world.shares[party] for party in parties])
    module, curve = world.initial(), []
    for number in range(1, world.settings.rounds + 1):
        world.train(module, examples, parties[0], number)
        curve.append(world.measure(module, number))
    return curve


def _with_server(
    aggregate: Aggregate, make_world: WorldMaker, workers: Workers, *, with_momentum: bool = False
) -> list[Measurements]:
    """Simulate a trusted server that sees every party's whole model in every round.

    With momentum, parties start from beyond the server's model, as they do in Covey.
    """
    world = make_world()
    sizes = torch.tensor([len(world.shares[party]) for party in world.present], dtype=torch.float32)
    weights, curve = dump_weights(world.initial()), []
    learned = [name for name, _ in world.initial().named_parameters()]
    earlier: dict[str, Tensor] = {}
    for number in range(1, world.settings.rounds + 1):
        tasks = (partial(_update, make_world, number, party, weights) for party in world.present)
        updates = list(map(load_tensors, workers.run(tasks)))
        combined = {
            name: aggregate(torch.stack([one[name].float() for one in updates]), sizes).to(
                like.dtype
            )
            for name, like in updates[0].items()
        }
        weights = dump_tensors(combined)
        (measured,) = workers.run([partial(_measure, make_world, number, weights)])
        curve.append(dict.fromkeys(world.honest, measured))
        if with_momentum and earlier:
            reach = 1 + world.settings.momentum
            ahead = {name: earlier[name].lerp(combined[name], reach) for name in learned}
            weights = dump_tensors(combined | ahead)
        earlier = combined
    return curve


def _update(make_world: WorldMaker, number: int, party: int, weights: bytes) -> bytes:
    world = make_world()
    module, attack = world.initial(), world.attack_of(party)
    load_weights(module, weights)
    if attack != "free-ride":
        world.train(module, world.shares[party], party, number)
    if attack in world.settings.stretches:
        return stretch(weights, dump_weights(module), world.settings.stretches[attack])
    if attack not in (*TAMPERING, "inflate"):  # A relay's model need not be one that is provable.
        return dump_weights(module)
    learner = world.learner(party, None)
    load_weights(learner.module, dump_weights(module))
    if tamper := TAMPERING.get(attack):
        learner.adopt(tamper(learner.float_model(), world.rng("attack", number, party)))
    if attack == "inflate":
        learner.adopt(inflate(learner.float_model(), world.settings.factor))
    return dump_weights(learner.module)


def _measure(make_world: WorldMaker, number: int, weights: bytes) -> Measured:
    world = make_world()
    module = world.initial()
    load_weights(module, weights)
    return world.measure(module, number)


def _mean(stacked: Tensor, sizes: Tensor) -> Tensor:
    return torch.einsum("p,p...->...", sizes / sizes.sum(), stacked)


def _median(stacked: Tensor, _sizes: Tensor) -> Tensor:
    # torch's own median takes the lower of the two middle values, which biases every weight.
    return torch.as_tensor(np.median(stacked.numpy(), axis=0))


BASELINES: dict[str, Callable[[WorldMaker, Workers], list[Measurements]]] = {
    "alone": alone,
    "fedavg": partial(_with_server, _mean),
    "fedavg-momentum": partial(_with_server, _mean, with_momentum=True),
    "median": partial(_with_server, _median),
    "centralised": centralised,
}
