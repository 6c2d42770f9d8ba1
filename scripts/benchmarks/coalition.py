"""The game in Python, and the transfer between one sender and one receiver."""

import random
from collections.abc import Callable, Iterator
from functools import partial

import networkx as nx
import numpy as np

from covey.client.importers.torch_module import trace_module
from covey.client.training.networks import build_network
from covey.coalition.game.rules import Limits, default_limits, random_graph
from covey.coalition.game.solve import form_coalitions
from covey.coalition.serving import Quota, select_neurons
from covey.coalition.transfer import neurons, oblivious
from covey.coalition.transfer.pieces import cut_neurons
from covey.prover.kzg.srs import Srs
from covey.prover.layers.input import Input
from covey.prover.network.quantise import quantise
from covey.prover.proof.commitments import commit_model
from scripts.benchmarks.timing import Timing, typical_seconds

SEED = bytes(range(32))


def scores_for(graph: nx.Graph) -> dict[int, int]:
    rng = random.Random(0)  # noqa: S311 - a workload, not a secret
    return {party: rng.randrange(800_000, 1_000_000) for party in graph}


def games() -> Iterator[Timing]:
    for parties in 30, 100_000:
        graph = random_graph(parties, 3, seed=1)
        nx.set_node_attributes(graph, {party: party // 3 for party in graph}, "locality")
        full, by_locality = Limits(3, -(-parties // 3)), Limits(3, parties * 2 // 5, 1)
        play = partial(form_coalitions, graph, scores_for(graph))
        slowest = max(
            typical_seconds(partial(play, limits, SEED))
            for limits in (default_limits(parties), full, by_locality)
        )
        yield f"The game of {parties:,} parties, the slowest of three limits", slowest


def transfers() -> Iterator[Timing]:
    for network, column_power in ("mlp", 16), ("tclearn", 18):
        for step, job in _transfer_steps(network, column_power).items():
            yield f"Transfer of half of {network}: {step}", typical_seconds(job)


def _transfer_steps(network: str, column_power: int) -> dict[str, Callable[[], object]]:
    shape = (1, 28, 28)
    module = build_network(network, shape, 10, seed=0)
    floats = trace_module(module, Input(shape=shape)).read(module)
    model = quantise(floats, np.random.default_rng(0).random((32, *shape), np.float32))
    srs = Srs.generate(column_power)
    opening = commit_model(srs, model, column_power)
    cut, count = cut_neurons(model.architecture, column_power), model.architecture.neurons
    terms = neurons.TransferTerms(SEED, SEED, [Quota(range(count), count // 2)])
    choice = oblivious.Choice.of(select_neurons(terms.quotas).asked)
    offer, secret = neurons.make_offer(srs, cut, SEED, opening), oblivious.random_secret()

    def ask_and_answer() -> bytes:
        return neurons.send_neurons(offer, terms, secret, oblivious.make_request(SEED, choice))

    answer = ask_and_answer()
    return {
        "the proof, once a round": lambda: neurons.make_offer(srs, cut, SEED, opening),
        f"asking and answering, in {len(answer):,} bytes": ask_and_answer,
        "the check": lambda: neurons.receive_neurons(
            srs, cut, terms, opening.commitment, choice, answer
        ),
    }
