"""One simulation: Covey's protocol, then each baseline."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from covey.client.simulation.baselines import BASELINES
from covey.client.simulation.exchange import simulate_exchange
from covey.client.simulation.results import SimulationResult
from covey.client.simulation.settings import Simulation
from covey.client.simulation.stamp import simulation_stamp
from covey.client.simulation.workers import Workers, open_workers
from covey.client.simulation.world import WorldMaker, build_world


def world_maker(settings: Simulation) -> WorldMaker:
    return partial(build_world, settings.model_dump_json(), simulation_stamp(settings))


def run_simulation(
    project: Path | str | None = None, *, workers: int | None = 1, **settings: Any
) -> SimulationResult:
    """Simulate a federation. The settings are those of `covey simulate`, over the project's own.

    `--site` is `sites`, a list. A table of covey.toml is a mapping, as in `merge={"rule": "mean"}`.
    With `workers=None` there is one worker for each core.
    """
    make_world = world_maker(Simulation.from_names({"project": project, **settings}))
    with open_workers(workers) as pool:
        return simulate(make_world, pool)


def simulate(
    make_world: WorldMaker, workers: Workers, advance: Callable[[int], None] = lambda _: None
) -> SimulationResult:
    """Run Covey's protocol and then each baseline. `advance` is told of each round done."""
    world = make_world()
    settings = world.settings
    facts = world.attackers, len(world.held_out), world.schema
    if settings.protocol == "relay":
        from covey.client.simulation.relay import simulate_relay  # SciPy is slow to import

        ((relay, curve),) = workers.run([partial(simulate_relay, make_world)])
        advance(settings.rounds)
        if len(curve) < settings.rounds:  # The baselines get no more rounds than the relay took.
            make_world = world_maker(settings := settings.model_copy(update={"rounds": len(curve)}))
        result = SimulationResult(settings, *facts, {"covey": curve}, relay=relay)
    else:
        rounds, curve = simulate_exchange(make_world, workers, partial(advance, 1))
        result = SimulationResult(settings, *facts, {"covey": curve}, rounds)
    for name in settings.baselines:
        result.curves[name] = BASELINES[name](make_world, workers)
        advance(settings.rounds)
    return result
