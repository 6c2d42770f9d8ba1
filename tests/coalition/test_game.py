import networkx as nx
import numpy as np
import pytest

from covey.coalition.game.encoding import (
    decode_graph,
    decode_partition,
    encode_edges,
    encode_localities,
)
from covey.coalition.game.rules import InvalidGame, Limits, default_limits, random_graph
from covey.coalition.game.solve import form_coalitions, turn_order
from tests.coalition.games import Game, encode_partition, improvements, is_allowed, random_game

SEED = bytes(range(32))


def placed(graph, localities):
    nx.set_node_attributes(graph, dict(enumerate(localities)), "locality")
    return graph


def test_brute_force_finds_random_games_stable():
    for number in range(400):
        game = random_game(number)
        partition = game.solve()
        assert partition.keys() == game.scores.keys(), number
        assert is_allowed(game, partition), number
        assert improvements(game, partition) == [], number


def test_more_coalitions_than_bits_in_a_word():
    graph = placed(random_graph(140, 4, 1), range(140))
    game = Game(graph, {party: party * 37 % 101 for party in graph}, Limits(70, 2), SEED, {})
    assert improvements(game, game.solve()) == []


def test_full_coalitions_are_sorted_by_tier_through_swaps():
    graph = placed(nx.complete_graph(4), range(4))
    mixed = {0: 0, 1: 1, 2: 0, 3: 1}
    game = Game(graph, {0: 90, 1: 80, 2: 20, 3: 10}, Limits(2, 2), SEED, mixed)
    assert improvements(game, mixed) != []
    partition = game.solve()
    assert partition[0] == partition[1] != partition[2] == partition[3]


def test_two_friends_who_cannot_meet_do_not_swap_for_ever():
    partition = form_coalitions(nx.path_graph(2), {0: 5, 1: 5}, Limits(2, 1), SEED, {0: 1, 1: 0})
    assert partition == {0: 1, 1: 0}


def test_a_stable_partition_is_kept_whatever_the_order():
    for number in range(50):
        game = random_game(number)
        game.previous, game.seed = game.solve(), SEED
        assert game.solve() == game.previous


def test_a_newcomer_who_fits_nowhere_causes_a_new_deal():
    graph = placed(nx.empty_graph(4), "aabc")
    game = Game(graph, dict.fromkeys(graph, 1), Limits(2, 2, 1), SEED, {0: 0, 2: 1, 3: 1})
    partition = game.solve()
    assert len(partition) == 4
    assert is_allowed(game, partition)


def test_another_affinity_uses_the_same_dynamics():
    def all_foes(edges, scores):
        return np.full(len(edges), -1)

    graph = nx.complete_graph(3)
    together = dict.fromkeys(graph, 0)
    partition = form_coalitions(graph, together, Limits(3, 3), SEED, together, all_foes)
    assert sorted(partition.values()) == [0, 1, 2]


@pytest.mark.parametrize("parties", [1, 2, 12, 30, 97])
def test_everyone_has_one_turn_a_pass(parties):
    for byte in range(40):
        assert sorted(turn_order(parties, bytes([byte]) * 32)) == list(range(parties))


@pytest.mark.parametrize("locality_limit", [0, 1])
def test_a_fresh_start_deals_other_groups_each_round(locality_limit):
    graph, limits = nx.empty_graph(30), Limits(3, 12, locality_limit, fresh_start=True)
    partition, mates = {}, set()
    for byte in range(30):
        seed = bytes([byte]) * 32
        partition = form_coalitions(graph, dict.fromkeys(graph, 1), limits, seed, partition)
        mates |= {party for party in graph if partition[party] == partition[0]}
    assert mates == set(graph)


def test_default_limits():
    assert default_limits(30) == Limits(3, 12)
    assert default_limits(6, 2) == Limits(2, 4)
    assert default_limits(3) == Limits(1, 4)


@pytest.mark.parametrize(
    ("graph", "limits", "cause"),
    [
        (nx.path_graph(5), Limits(2, 2), "5 parties do not fit"),
        (placed(nx.path_graph(3), "xxx"), Limits(2, 2, 1), "locality 'x'"),
        (nx.path_graph("ab"), Limits(1, 2), "numbered from 0"),
        (nx.Graph([(0, 0)]), Limits(1, 1), "its own neighbour"),
        (nx.Graph(), Limits(1, 1), "party 0 is not in the graph"),
    ],
)
def test_refuses_a_game_with_no_partition(graph, limits, cause):
    with pytest.raises(InvalidGame, match=cause):
        form_coalitions(graph, {0: 1}, limits, SEED)


def test_a_game_read_back_from_its_packed_form_ends_the_same():
    for number in range(20):
        game = random_game(number)
        partition = game.solve()
        game.graph = decode_graph(encode_localities(game.graph), encode_edges(game.graph))
        assert game.solve() == decode_partition(encode_partition(partition, len(game.graph)))
