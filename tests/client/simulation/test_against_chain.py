"""The simulation is given what a real federation drew at random, and must find the rest again."""

import copy

import numpy as np

from covey.client.data.examples import Examples
from covey.client.exchange.contract import ExchangeContract
from covey.client.exchange.plan import Plan
from covey.client.project.model_code import initial_model
from covey.client.run.local import LocalFederation
from covey.client.simulation.run import simulate
from covey.client.simulation.settings import Simulation
from covey.client.simulation.workers import open_workers
from covey.client.simulation.world import World
from tests.client.federations import table

ROUNDS = 3
# With a share of 1, every mismatched neuron is taken and no secret choice is left.
EXCHANGE = {"rounds": ROUNDS, "share": 1, "graph": {"coalitions": 2, "cap": 2}}


def noisy_table(rows, seed, rare):
    """Hard enough that the parties' scores differ."""
    raw = table(rows, seed, rare)
    raw.values[:] += np.random.default_rng(seed).normal(scale=3, size=raw.values.shape[::-1]).T
    return raw


def test_a_real_federation_gives_the_same_scores_and_partitions(tmp_path):
    shares = [noisy_table(100, seed, rare) for seed, rare in enumerate((0.2, 0.4, 0.6, 0.8), 1)]
    # With equal classes, scores are multiples of 1/128 and often coincide.
    pool = noisy_table(128 * (ROUNDS + 1), 0, 0.3)
    settings = {"exchange": EXCHANGE, "training": {"epochs": 5}}
    with LocalFederation(tmp_path, "anvil", settings, "mlp", pool, shares, 12) as local:
        local.start()
        local.finish()
        contract = ExchangeContract(local.chain, local.address)
        plan, schema = Plan.read(contract), local.manifest.data
        records = [contract.round(number) for number in range(1, ROUNDS + 2)]
        seeds = {record.number: contract.game_seed(record.number) for record in records}
        initial = initial_model(local.project, local.manifest)

    published = Examples(
        plan.architecture.input.decode(plan.batch(b"".join(record.batch for record in records))),
        np.array([label for record in records for label in record.labels]),
    )
    members = records[0].members
    world = World(
        Simulation(parties=4, rounds=ROUNDS, baselines=(), **settings),
        schema,
        lambda: copy.deepcopy(initial),
        [schema.apply(shares[local.parties.index(member)]) for member in members],
        published,
        schema.apply(noisy_table(10, 9, 0.5)),
        frozenset(),
        records[0].roster.graph,
        seeds.__getitem__,
    )
    with open_workers(1) as workers:
        simulated = simulate(lambda: world, workers).rounds

    def by_number(values):
        return {members.index(address): value for address, value in values.items()}

    assert [one.scores for one in simulated] == [by_number(one.scores) for one in records]
    assert [one.coalitions for one in simulated] == [by_number(one.coalitions) for one in records]
    assert [one.neurons for one in simulated] == [by_number(one.merged) for one in records]
    assert len({score for one in simulated for score in one.scores.values()}) > 8
    assert all(sum(one.neurons.values()) > 100 for one in simulated[:-1])
