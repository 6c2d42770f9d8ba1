"""The exchange protocol's rounds, with this process in the place of the chain."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from covey.client.simulation.party import PartyRound, Proved, play
from covey.client.simulation.results import ExchangeRound, Measurements
from covey.client.simulation.workers import Task, Workers
from covey.client.simulation.world import WorldMaker
from covey.coalition.game.rules import check_feasible
from covey.coalition.game.solve import form_coalitions

_MOST_PARTIES_A_TASK = 12


def simulate_exchange(
    make_world: WorldMaker, workers: Workers, on_round: Callable[[], None]
) -> tuple[list[ExchangeRound], list[Measurements]]:
    world = make_world()
    limits, last = world.settings.exchange.graph.limits(len(world.shares)), world.settings.rounds
    check_feasible(world.graph, limits)
    snapshots: dict[int, bytes | None] = dict.fromkeys(world.present)
    proved: dict[int, Proved] = {}
    partition: dict[int, int] = {}
    rounds: list[ExchangeRound] = []
    curve: list[Measurements] = []
    for number in range(1, last + 2):
        tasks = _tasks(make_world, number, snapshots, proved, partition, workers.count)
        turns = dict(sorted(turn for part in workers.run(tasks) for turn in part.items()))
        snapshots = {party: turn.snapshot for party, turn in turns.items()}
        proved = {party: turn.proved for party, turn in turns.items()}
        if rounds:
            merged = {party: turn.merged for party, turn in turns.items()}
            rounds[-1].neurons.update({party: one.neurons for party, one in merged.items()})
            rounds[-1].left_out.update({party: one.left_out for party, one in merged.items()})
            curve.append({party: one.measured for party, one in merged.items() if one.measured})
            on_round()
        rounds.append(_scored(proved))
        if number <= last:
            seed = world.game_seed(number)
            partition = form_coalitions(world.graph, rounds[-1].scores, limits, seed, partition)
            rounds[-1] = replace(rounds[-1], coalitions=partition)
    return rounds, curve


def _tasks(
    make_world: WorldMaker,
    number: int,
    snapshots: dict[int, bytes | None],
    proved: Mapping[int, Proved],
    partition: Mapping[int, int],
    workers: int,
) -> Iterator[Task[dict[int, PartyRound]]]:
    """A round's tasks, by coalition. Each takes its parties' snapshots out of `snapshots`."""
    groups: dict[int | None, list[int]] = {}
    for party in snapshots:
        groups.setdefault(partition.get(party), []).append(party)
    balanced = len(snapshots) if workers == 1 else math.ceil(len(snapshots) / (3 * workers))
    size = min(balanced, _MOST_PARTIES_A_TASK)
    for members in groups.values():
        mates = {party: proved[party] for party in members if party in proved}
        for part in np.array_split(members, math.ceil(len(members) / size)):
            states = {party: snapshots.pop(party) for party in part.tolist()}
            yield partial(play, make_world, number, states, mates)


def _scored(proved: Mapping[int, Proved]) -> ExchangeRound:
    scores = {party: one.score for party, one in proved.items()}
    return ExchangeRound(scores, {party: one.tallies for party, one in proved.items()})
