import networkx as nx
import numpy as np
import pytest

from covey.client.base.settings import InvalidConfig
from covey.client.data.examples import Examples
from covey.client.data.target import Target
from covey.client.exchange.graph import members_graph
from covey.client.exchange.pool import Pool
from covey.client.project.exchange_settings import USUAL_BATCH, GraphSettings
from covey.coalition.game.rules import Limits
from covey.prover.layers.input import Input
from covey.prover.tallies.task import InvalidTask, TaskKind

ENCODING = Input(shape=(2, 1, 1), scales=(1.0,))


def pool_of(labels, batches=4, kind=TaskKind.CLASS, metric=None, rows=None):
    """Each input is its number."""
    labels = np.asarray(labels)
    x = np.stack(np.divmod(np.arange(len(labels)), 256), axis=1).astype(np.float32)
    names = {
        TaskKind.CLASS: {"classes": tuple(f"c{n}" for n in range(max(int(labels.max()) + 1, 2)))},
        TaskKind.LABELS: {"label_columns": ("fever", "rash")},
    }
    target, examples = Target(kind=kind, **names.get(kind, {})), Examples(x, labels, kind)
    examples = examples if rows is None else examples.take(rows)
    return Pool(examples, ENCODING, target, metric or target.task.metrics[0], batches)


def classes(*counts):
    return np.repeat(np.arange(len(counts)), counts)


def numbers(batch):
    return (batch.reshape(-1, 2).astype(int) @ [256, 1]).tolist()


def all_batches(pool, size, batches=4):
    drawn = []
    for left in range(batches, 0, -1):
        drawn.append(pool.draw(size, left))
        pool.spend(drawn[-1][0])
    return drawn


def test_no_input_is_drawn_twice_even_if_the_file_repeats_it():
    pool, drawn = pool_of(np.arange(128) % 2, rows=np.tile(np.arange(128), 3)), []
    for inputs, labels in all_batches(pool, 32):
        assert labels.tolist() == [number % 2 for number in numbers(inputs)]
        drawn += numbers(inputs)
    assert sorted(drawn) == list(range(128))
    with pytest.raises(InvalidConfig, match="0 unused inputs, and a round needs 32"):
        pool.draw(32, 1)


def test_spent_inputs_stay_spent_in_a_reordered_file():
    first, _ = pool_of(classes(32, 32), 2).draw(32, 2)
    pool = pool_of(classes(32, 32), 2, rows=np.arange(64)[::-1])
    pool.spend(first)
    assert not set(numbers(pool.draw(32, 1)[0])) & set(numbers(first))


@pytest.mark.parametrize(("ill", "each"), [(52, 13), (250, 56)])
def test_every_batch_holds_its_share_of_the_rare_class_at_no_fixed_place(ill, each):
    batches = [labels for _, labels in all_batches(pool_of(classes(5000, ill)), 224)]
    assert {int(labels.sum()) for labels in batches} <= {each, each + 1, each + 2}
    assert len({labels.tobytes() for labels in batches}) == 4


def test_accuracy_is_taken_on_nearly_the_pools_own_mix():
    _, labels = pool_of(classes(4500, 500), metric="accuracy").draw(200, 4)
    assert 20 <= labels.sum() <= 25


def test_a_long_tail_of_classes_does_not_tilt_accuracy():
    _, labels = pool_of(classes(9100, *[100] * 9), metric="accuracy").draw(224, 4)
    assert np.mean(labels == 0) == pytest.approx(0.91, abs=0.01)
    assert np.bincount(labels).min() == 2


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("others", "each"), [(24, 6), (200, 10)])
def test_a_number_that_is_mostly_one_value_varies_in_every_batch(sign, others, each):
    values = sign * np.r_[np.zeros(2000 - others), 1 + np.arange(others)]
    batches = all_batches(pool_of(values, kind=TaskKind.NUMBER), 100)
    assert all(0 <= np.count_nonzero(labels) - each <= 1 for _, labels in batches)


def test_a_number_that_no_proof_can_hold_is_refused_before_it_is_drawn():
    with pytest.raises(InvalidTask, match="size must be below"):
        pool_of(np.r_[np.arange(999.0), -1e9], kind=TaskKind.NUMBER)


def test_no_batch_holds_one_example_of_a_label():
    # Three batches of every eight would get one example of the rash.
    labels = np.c_[np.arange(256) % 2, classes(253, 3)]
    pool, rng = pool_of(labels, kind=TaskKind.LABELS, batches=8), np.random.default_rng(0)
    assert 1 not in {pool.draw(32, 8, rng)[1][:, 1].sum() for _ in range(30)}


def test_rare_events_and_labels_are_drawn_as_rare_classes_are():
    rare, times = classes(3000, 40), np.arange(3040)
    survival = pool_of(np.column_stack([times, rare]), kind=TaskKind.SURVIVAL)
    assert [labels[:, 1].sum() for _, labels in all_batches(survival, 100)] == [10] * 4
    several = pool_of(np.column_stack([times % 2, 1 - rare]), kind=TaskKind.LABELS)
    assert [labels[:, 1].sum() for _, labels in all_batches(several, 100)] == [90] * 4


@pytest.mark.parametrize("seed", range(20))
def test_no_batch_holds_one_example_of_a_class(seed):
    rng = np.random.default_rng(seed)
    pool = pool_of(classes(100, 40, *rng.integers(1, 20, rng.integers(60))))
    size = pool.batch_size(None)
    for _, labels in all_batches(pool, size):
        assert len(labels) == size
        assert 1 not in np.bincount(labels)


def test_a_class_that_cannot_be_scored_is_named(caplog):
    assert pool_of(classes(100, 100, 7)).batch_size(None) == 50
    assert "No score will cover the classes 'c2': the pool needs 8 examples" in caplog.text


@pytest.mark.parametrize(
    ("kind", "labels", "cause"),
    [
        (TaskKind.CLASS, classes(1030, 2), "2 examples outside the class 'c0', and needs 24"),
        (TaskKind.CLASS, classes(1000, *[5] * 9), "0 examples outside .* in classes of 8 or more"),
        (TaskKind.SURVIVAL, np.c_[np.ones(999), classes(976, 23)], "23 events, and needs 24"),
        (TaskKind.LABELS, np.c_[classes(90, 90), classes(3, 177)], "3 examples without .*'rash'"),
        (TaskKind.NUMBER, classes(1030, 1, 1) * 2.5, "2 examples off the commonest value"),
    ],
)
def test_a_pool_that_cannot_tell_a_model_from_chance_is_refused(kind, labels, cause):
    with pytest.raises(InvalidConfig, match=f"cannot tell a model from chance: it has {cause}"):
        pool_of(labels, kind=kind).batch_size(None)


def test_events_count_only_as_far_as_they_have_comparable_pairs():
    def pool(events):
        times = np.arange(1000)
        return pool_of(np.c_[times, np.isin(times, events)], kind=TaskKind.SURVIVAL)

    assert pool(range(40)).batch_size(None) == 250
    with pytest.raises(InvalidConfig, match="about 45 comparable pairs, and needs 500"):
        pool(range(960, 1000)).batch_size(None)


def test_a_batch_needs_room_for_every_rare_label():
    labels = np.eye(13, dtype=int)[classes(*[30] * 12, 1000), :12]
    target = Target(kind=TaskKind.LABELS, label_columns=tuple("abcdefghijkl"))
    x = np.stack(np.divmod(np.arange(len(labels)), 256), axis=1).astype(np.float32)
    pool = Pool(Examples(x, labels, target.kind), ENCODING, target, "auc", 4)
    assert pool.batch_size(78) == 78
    with pytest.raises(InvalidConfig, match="about 3 examples of its rarest answer, and needs 6"):
        pool.batch_size(40)


@pytest.mark.parametrize(("inputs", "size"), [(5000, USUAL_BATCH), (400, 100), (128, 32)])
def test_a_small_pool_gives_smaller_batches(inputs, size):
    assert pool_of(np.arange(inputs) % 2).batch_size(None) == size


def test_a_pool_or_a_batch_that_is_too_small_is_refused():
    with pytest.raises(InvalidConfig, match=r"3 batches of 32, and it needs 4: .* one to spare"):
        pool_of(np.arange(127) % 2).batch_size(None)
    with pytest.raises(InvalidConfig, match="test_inputs must be at least 40"):
        pool_of(np.arange(400) % 20).batch_size(32)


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
