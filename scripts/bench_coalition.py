"""Measure the game and the transfer: python -m scripts.bench_coalition [game|gas|transfer]"""

import random
import statistics
import time
from collections.abc import Callable

import click
import networkx as nx
import numpy as np
from eth_account import Account

from covey.client.chain.connection import Chain
from covey.client.chain.local.chain import LocalChain
from covey.client.chain.transactions import Sender
from covey.client.exchange.contract import GAME_GAS
from covey.client.importers.torch_module import trace_module
from covey.client.training.networks import build_network
from covey.coalition.game import encoding
from covey.coalition.game.rules import Limits, default_limits, random_graph
from covey.coalition.game.solve import form_coalitions
from covey.coalition.mismatch import choose_neurons
from covey.coalition.transfer import neurons, oblivious
from covey.coalition.transfer.pieces import cut_neurons
from covey.prover.kzg.srs import Srs
from covey.prover.layers.input import Input
from covey.prover.limits import MAX_TRANSACTION_GAS
from covey.prover.network.quantise import quantise
from covey.prover.proof.commitments import commit_model
from scripts.toolchain.environment import use_npm_tools

SEED = bytes(range(32))


def scores_for(graph: nx.Graph) -> dict[int, int]:
    rng = random.Random(0)  # noqa: S311 - a workload, not a secret
    return {party: rng.randrange(800_000, 1_000_000) for party in graph}


def timed(job: Callable[[], object]) -> str:
    """Medians of five runs, after one that loads the kernels."""
    walls, cpus = [], []
    for _ in range(6):
        wall, cpu = time.perf_counter(), time.process_time()
        job()
        walls.append(time.perf_counter() - wall)
        cpus.append(time.process_time() - cpu)
    return f"{statistics.median(walls[1:]):.3f} s ({statistics.median(cpus[1:]):.3f} CPU)"


@click.group()
def bench() -> None:
    pass


@bench.command(help="The Python game on 100,000 parties of mean degree 3.")
def game() -> None:
    graph = random_graph(100_000, 3, seed=1)
    nx.set_node_attributes(graph, {party: party // 3 for party in graph}, "locality")
    scores = scores_for(graph)
    for limits in default_limits(100_000), Limits(3, 33_334), Limits(3, 40_000, 1):
        took = timed(lambda: form_coalitions(graph, scores, limits, SEED))  # noqa: B023
        click.echo(f"{limits}: {took}")


@bench.command(help="The contract's game on anvil, called directly.")
def gas() -> None:
    use_npm_tools()
    account = Account.create()
    with LocalChain("anvil", fund=[account.address]) as local:
        sender = Sender(Chain(local.url), account)
        contract = sender.deploy("game", "Game")
        for parties, degree in (6, 3), (30, 3), (1000, 3), (1000, 10):
            graph, limits = random_graph(parties, degree, seed=1), default_limits(parties)
            setup = (
                *(SEED, limits.coalitions, limits.cap, limits.locality_limit),
                *(encoding.encode_localities(graph), encoding.encode_edges(graph)),
                *(encoding.encode_scores(scores_for(graph), parties), b""),
            )
            stable, progress, used = False, b"", list[int]()
            while not stable:
                call = contract.functions.play(setup, progress, GAME_GAS)
                key = f"{parties}-{degree}-{len(used)}"
                used.append(sender.send(key, call, gas=MAX_TRANSACTION_GAS)["gasUsed"])
                stable, progress = call.call()
            click.echo(
                f"{parties} parties, mean degree {degree}: {sum(used):,} gas "
                f"in {len(used)} transactions, the largest {max(used):,}"
            )


@bench.command(help="One sender and one receiver, who takes half of the neurons.")
@click.option("--network", default="mlp", type=click.Choice(["mlp", "lenet", "tclearn"]))
@click.option("--column-power", default=15)
def transfer(network: str, column_power: int) -> None:
    shape = (1, 28, 28)
    module = build_network(network, shape, 10, seed=0)
    floats = trace_module(module, Input(shape=shape)).read(module)
    model = quantise(floats, np.random.default_rng(0).random((32, *shape), np.float32))
    srs = Srs.generate(column_power)
    opening = commit_model(srs, model, column_power)
    cut, count = cut_neurons(model.architecture, column_power), model.architecture.neurons
    terms = neurons.Terms(SEED, SEED, range(count), count // 2)
    choice = oblivious.Choice.of(choose_neurons(terms.mismatched, terms.budget))
    offer, secret = neurons.make_offer(srs, cut, SEED, opening), oblivious.random_secret()

    def ask_and_answer() -> bytes:
        return neurons.send_neurons(offer, terms, secret, oblivious.make_request(SEED, choice))

    answer = ask_and_answer()
    steps: dict[str, Callable[[], object]] = {
        "prove, once a round": lambda: neurons.make_offer(srs, cut, SEED, opening),
        "ask and answer, a peer": ask_and_answer,
        "check and open, a peer": lambda: neurons.receive_neurons(
            srs, cut, terms, opening.commitment, choice, answer
        ),
    }
    for name, step in steps.items():
        click.echo(f"{name}: {timed(step)}")
    click.echo(f"answer: {len(answer):,} bytes")


if __name__ == "__main__":
    bench()
