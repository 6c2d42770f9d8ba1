"""The Solidity game against its Python twin."""

import random
from itertools import combinations

import networkx as nx
import pytest
from eth_account import Account

from covey.client.chain.connection import Chain
from covey.client.chain.errors import Reverted
from covey.client.chain.transactions import Sender
from covey.client.devnet.chain import LocalChain
from covey.coalition.game import bounds, encoding
from covey.coalition.game.rules import Limits, default_limits, random_graph
from covey.prover.limits import MAX_TRANSACTION_GAS
from scripts.bench_game_gas import encode_scores
from tests.coalition.games import Game, encode_partition, random_game

BUDGET = 10_000_000


@pytest.fixture(scope="module")
def contract():
    account = Account.create()
    with LocalChain("anvil", fund=[account.address]) as local:
        yield Sender(Chain(local.url), account).deploy("game", "Game")


def setup_of(game):
    parties = len(game.graph)
    return {
        "seed": game.seed,
        "coalitions": game.limits.coalitions,
        "cap": game.limits.cap,
        "localityLimit": game.limits.locality_limit,
        "localities": encoding.encode_localities(game.graph),
        "edges": encoding.encode_edges(game.graph),
        "scores": encode_scores(game.scores, parties),
        "previous": encode_partition(game.previous, parties),
    }


def play(contract, game, budget=BUDGET):
    """The partition, and how many calls it took. Each has the gas of one transaction."""
    setup, stable, progress, calls = setup_of(game), False, b"", 0
    while not stable:
        function = contract.functions.play(setup, progress, budget)
        stable, progress = function.call({"gas": MAX_TRANSACTION_GAS})
        calls += 1
    return encoding.decode_partition(progress), calls


def test_the_two_games_agree_on_random_graphs(contract):
    for number in range(200):
        game = random_game(number, most=40)
        assert play(contract, game)[0] == game.solve(), number


def test_one_turn_a_call_gives_the_same_partition(contract):
    for number in range(10):
        game = random_game(number, most=14)
        partition, calls = play(contract, game, budget=0)
        assert partition == game.solve(), number
        assert calls >= len(game.scores)


@pytest.mark.parametrize(
    ("graph", "limits"),
    [
        (random_graph(1000, 3, 1), default_limits(1000)),
        (random_graph(1000, 3, 2), Limits(3, 334, 2)),
        (nx.star_graph(1023), Limits(256, 4)),
        (nx.complete_graph(100), default_limits(100)),
    ],
    ids=["default", "tight", "star", "complete"],
)
def test_the_largest_games_fit_their_transactions(contract, graph, limits):
    rng = random.Random(0)
    nx.set_node_attributes(graph, {party: party // 6 for party in graph}, "locality")
    scores = {party: rng.randrange(800_000, 1_000_000) for party in graph}
    game = Game(graph, scores, limits, rng.randbytes(32), {})
    contract.functions.validate(setup_of(game)).call({"gas": MAX_TRANSACTION_GAS})
    assert play(contract, game)[0] == game.solve()


def test_a_hub_that_every_coalition_tempts_and_refuses_fits_a_transaction(contract):
    graph, rng = nx.empty_graph(1024), random.Random(0)
    for first in range(4, 1024, 4):
        graph.add_edges_from(combinations(range(first, first + 4), 2))
    graph.add_edges_from((0, party) for party in range(4, 1024))
    scores = {party: rng.randrange(999_100, 1_000_000) for party in graph} | {3: 0}
    game = Game(graph, scores, Limits(256, 4), bytes(32), {party: party // 4 for party in graph})
    assert play(contract, game)[0] == game.solve() == game.previous


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"cap": 0}, "MalformedGame"),
        ({"coalitions": 0}, "MalformedGame"),
        ({"edges": b"\0"}, "MalformedGame"),
        ({"localities": bytes.fromhex("00000001000200")}, "MalformedGame"),
        ({"cap": 1}, "TooManyParties"),
        ({"coalitions": bounds.MAX_COALITIONS + 1}, "GameTooLarge"),
        ({"localities": bytes(2 * bounds.MAX_PARTIES + 2)}, "GameTooLarge"),
        ({"edges": bytes(4 * bounds.MAX_EDGES + 4)}, "GameTooLarge"),
        ({"edges": bytes.fromhex("00010001")}, "InvalidEdge"),
        ({"edges": bytes.fromhex("00000003")}, "InvalidEdge"),
        ({"edges": bytes.fromhex("0000000100000001")}, "InvalidEdge"),
        ({"localities": bytes.fromhex("000000010003")}, "InvalidLocality"),
        ({"localities": bytes(6)}, "CrowdedLocality"),
    ],
)
def test_refuses_a_game_that_it_could_not_finish(contract, change, error):
    setup = setup_of(Game(nx.path_graph(3), {}, Limits(2, 2, 1), bytes(32), {}))
    contract.functions.validate(setup).call()
    with pytest.raises(Reverted) as refusal:
        contract.functions.validate(setup | change).call()
    assert refusal.value.name == error


@pytest.mark.parametrize("longer", ["scores", "previous", "saved"])
def test_refuses_to_play_from_a_part_of_another_length(contract, longer):
    setup = setup_of(Game(nx.path_graph(3), {}, Limits(2, 2, 1), bytes(32), {}))
    parts = setup | {"previous": bytes(6), "saved": bytes(16)}
    parts[longer] += bytes(4)
    saved = parts.pop("saved")
    with pytest.raises(Reverted, match="MalformedGame"):
        contract.functions.play(parts, saved, BUDGET).call()
