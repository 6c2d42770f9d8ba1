import networkx as nx
import numpy as np
import pytest

from covey.client.base.settings import InvalidConfig
from covey.client.data.examples import Examples
from covey.client.exchange.graph import members_graph
from covey.client.exchange.pool import Pool, batch_size_for
from covey.client.project.exchange_settings import ExchangeSettings, GraphSettings
from covey.coalition.game.rules import Limits
from covey.prover.layers.input import Input

ENCODING = Input(shape=(2, 1, 1), scales=(1.0,))


def numbered(count, labels=None):
    x = np.stack(np.divmod(np.arange(count), 256), axis=1).astype(np.float32)
    return Examples(x, np.arange(count) % 2 if labels is None else labels)


def numbers(batch):
    return (batch.reshape(-1, 2).astype(int) @ [256, 1]).tolist()


def test_no_input_is_drawn_twice_even_if_the_file_repeats_it():
    pool, drawn = Pool(numbered(128).take(np.tile(np.arange(128), 3)), ENCODING), []
    while len(pool):
        inputs, labels = pool.draw(32)
        assert labels.tolist() == [number % 2 for number in numbers(inputs)]
        drawn += numbers(inputs)
        pool.spend(inputs)
    assert sorted(drawn) == list(range(128))


def test_spent_inputs_stay_spent_in_a_reordered_file():
    first, _ = Pool(numbered(64), ENCODING).draw(32)
    pool = Pool(numbered(64).take(np.arange(64)[::-1]), ENCODING)
    pool.spend(first)
    assert not set(numbers(pool.draw(32)[0])) & set(numbers(first))


def test_every_batch_holds_the_rare_class_at_no_fixed_place():
    pool = Pool(numbered(1000, (np.arange(1000) < 10).astype(np.int64)), ENCODING)
    batches = [pool.draw(32)[1] for _ in range(50)]
    assert {int(labels.sum()) for labels in batches} <= {1, 2}
    assert len({int(labels.argmax()) for labels in batches}) > 8


@pytest.mark.parametrize(("inputs", "size"), [(5000, 256), (400, 100), (128, 32)])
def test_a_small_pool_gives_smaller_batches(inputs, size):
    assert batch_size_for(Pool(numbered(inputs), ENCODING), ExchangeSettings(rounds=3)) == size


def test_a_pool_that_does_not_last_is_refused():
    with pytest.raises(InvalidConfig, match=r"3 batches of 32, and exchange\.rounds = 3 needs 4"):
        batch_size_for(Pool(numbered(127), ENCODING), ExchangeSettings(rounds=3))


def test_the_graph_names_members_by_address_and_passes_over_others():
    a, b, c, gone = (f"0x{str(digit) * 40}" for digit in range(1, 5))
    settings = GraphSettings(
        coalitions=2,
        locality_limit=1,
        edges=[(a, c), (b, gone)],
        localities={"north": [a, b, gone]},
    )
    graph, limits = members_graph(settings, [c, b, a])
    assert list(graph.edges) == [(0, 2)]
    assert nx.get_node_attributes(graph, "locality") == {1: "north", 2: "north"}
    assert limits == Limits(2, 2, 1, fresh_start=True)
