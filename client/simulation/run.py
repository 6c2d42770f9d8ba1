"""One simulation: Covey's protocol, then each baseline."""

from collections.abc import Callable
from functools import partial

from covey.client.simulation.baselines import BASELINES
from covey.client.simulation.exchange import simulate_exchange
from covey.client.simulation.results import SimulationResult
from covey.client.simulation.settings import Simulation
from covey.client.simulation.workers import Workers
from covey.client.simulation.world import Stage, build_world


def stage_for(settings: Simulation) -> Stage:
    return partial(build_world, settings.model_dump_json())


def simulate(
    stage: Stage, workers: Workers, advance: Callable[[int], None] = lambda _: None
) -> SimulationResult:
    """`advance` is told of each further round that is done, the baselines' included."""
    world = stage()
    settings = world.settings
    known = partial(
        SimulationResult, settings, world.attackers, len(world.held_out), world.schema.classes
    )
    if settings.protocol == "relay":
        from covey.client.simulation.relay import simulate_relay  # SciPy is slow to import

        ((proposals, accepted, curve),) = workers.run([partial(simulate_relay, stage)])
        result = known({"covey": curve}, proposals=proposals, accepted_examples=accepted)
        advance(settings.rounds)
    else:
        rounds, curve = simulate_exchange(stage, workers, partial(advance, 1))
        result = known({"covey": curve}, rounds)
    for name in settings.baselines:
        result.curves[name] = BASELINES[name](stage, workers)
        advance(settings.rounds)
    return result
