import numpy as np
import pytest
import torch
from torch import nn

from covey.client.relay.course import Course
from covey.client.relay.updates import UpdateLayout
from covey.client.training.loss import TrainingError
from covey.client.training.train import seeded
from covey.client.training.weights import InvalidWeights, dump_weights, load_tensors, load_weights
from covey.coalition.voting.weights import LIGHTEST, USUAL_WEIGHT, member_weights
from covey.prover.circuit.blocks import HEAVIEST


def layout_of(inputs=6, outputs=40):
    with seeded(0):
        return UpdateLayout(nn.Linear(inputs, outputs))


def columns_of(layout, update):
    parts = np.split(update.astype(np.int64), np.cumsum([one.size for one in layout.blocks]))
    return [part.reshape(-1, one.height) for part, one in zip(parts, layout.blocks, strict=False)]


def after(course, changes, weights=None, momentum=0.0):
    weights = weights or [USUAL_WEIGHT] * len(changes)
    updates = [
        course.layout.encode(change.astype(np.float32), course.bounds, weight)
        for change, weight in zip(changes, weights, strict=True)
    ]
    return course.after(np.sum(updates, axis=0), weights, momentum)


def with_length(length, rng):
    """A change of `layout_of()` whose seven columns are all this long."""
    columns = rng.normal(size=(7, 40))
    return (length * columns / np.linalg.norm(columns, axis=1, keepdims=True)).ravel()


@pytest.mark.parametrize("outputs", [1, 3, 40, 3000])
@pytest.mark.parametrize("weight", [LIGHTEST, 37, HEAVIEST])
def test_every_update_meets_the_limits_that_are_proved(outputs, weight):
    layout, rng = layout_of(outputs=outputs), np.random.default_rng(0)
    spiky = rng.normal(size=layout.values) * (rng.random(layout.values) < 0.01)
    for change in (rng.normal(size=layout.values) * 1e30, np.ones(layout.values), spiky):
        update = layout.encode(change.astype(np.float32), Course.first(layout).bounds, weight)
        assert (update.dtype, len(update)) == (np.int8, layout.size)
        assert update.min() >= -127
        for block, columns in zip(layout.blocks, columns_of(layout, update), strict=True):
            assert np.square(columns).sum(axis=1).max() <= block.limit(weight)


@pytest.mark.parametrize("outputs", [1, 2])
def test_a_sum_of_short_columns_is_no_code_for_the_members_signs(outputs):
    layout, weights = layout_of(4000, outputs), (64, 48, 37)
    pulls = np.random.default_rng(0).normal(size=(3, 4001, 1))
    changes = (pulls * [1, -1][:outputs]).reshape(3, -1).astype(np.float32)
    bounds = Course.first(layout).bounds
    total = np.sum([*map(layout.encode, changes, [bounds] * 3, weights)], axis=0)
    sums, lightest = total[: layout.values : outputs], np.sign(pulls[2, :, 0])
    # The best guess for each sum is learnt from half of the columns. Unblurred, it is never wrong.
    guesses = np.bincount(sums[:2000] - sums.min(), lightest[:2000], np.ptp(sums) + 1) > 0
    assert np.mean(guesses[sums[2000:] - sums.min()] == (lightest[2000:] > 0)) < 0.82


def test_a_column_is_one_inputs_weights():
    module = nn.Linear(6, 40)
    course = Course.first(UpdateLayout(module))
    module.weight.data[:, 4] += 1
    columns = columns_of(course.layout, course.update(dump_weights(module), HEAVIEST))
    assert np.flatnonzero(columns[0].any(axis=1)).tolist() == [4]
    assert not columns[1].any()


def test_a_sum_moves_the_model_by_the_weighted_mean_and_momentum_leads_it():
    course, rng, weights = Course.first(layout_of()), np.random.default_rng(0), [20, 48, 64]
    changes = [with_length(course.bounds[0], rng) for _ in weights]
    following = after(course, changes, weights, momentum=0.5)
    mean = np.average(changes, axis=0, weights=weights)
    assert np.linalg.norm(following.position - course.position - mean) < 0.05 * np.linalg.norm(mean)
    start, proposal, first = map(load_tensors, (following.start, following.proposal, course.start))
    torch.testing.assert_close(start["bias"], first["bias"].lerp(proposal["bias"], 1.5))


@pytest.mark.parametrize("scale", [1e-4, 0.1, 30])
@pytest.mark.parametrize("attack", [1e-9, 1e9])
def test_bounds_find_the_honest_lengths_and_a_minority_cannot_move_them_off(scale, attack):
    course, rng = Course.first(layout_of()), np.random.default_rng(0)
    lengths = scale * np.array([0.6, 0.7, 0.9, 1, 1.1, 1.3, 1.5, attack, attack, attack])
    for _ in range(24):
        course = after(course, [with_length(length, rng) for length in lengths])
    assert course.bounds.min() > 0.5 * scale
    assert course.bounds.max() < 1.7 * scale


def test_a_first_bound_far_above_the_honest_lengths_gives_an_attacker_nothing():
    course, rng = Course.first(layout_of()), np.random.default_rng(0)
    following = after(course, [with_length(length, rng) for length in (1e-4, 1e-4, 1e-4, 10)])
    assert following.proposal == course.proposal


def test_only_what_training_changes_can_be_changed():
    frozen = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3)).requires_grad_(False)
    shared = nn.Linear(3, 3)
    module = nn.Sequential(frozen, shared, nn.BatchNorm1d(3), shared).to(torch.float64)
    module.register_buffer("constant", torch.ones(3))
    course = Course.first(UpdateLayout(module))
    assert course.layout.values == 9 + 3 + 4 * 3
    before = load_tensors(course.proposal)
    for _ in range(6):
        course = after(course, [np.full(course.layout.values, -100)] * 3, momentum=0.9)
    load_weights(module, course.start)
    now = load_tensors(course.start)
    changed = {name[0] for name in now if not torch.equal(now[name], before[name])}
    assert changed == {"1", "2", "3"}
    assert torch.equal(now["1.weight"], now["3.weight"])
    assert now["2.running_var"].min() >= 0
    with pytest.raises(TrainingError, match="nothing to train"):
        UpdateLayout(frozen)


def test_a_stored_course_goes_on_alike_and_another_models_is_refused():
    first, rng = Course.first(layout_of()), np.random.default_rng(0)
    changes = [with_length(1, rng) for _ in range(3)]
    course = after(first, changes, momentum=0.7)
    loaded = Course.load(layout_of(), course.dump())
    assert after(loaded, changes).dump() == after(course, changes).dump() != course.dump()
    assert len(course.dump()) == len(first.dump())
    for other in (Course.first(layout_of(inputs=5)).dump(), course.proposal, b"junk"):
        with pytest.raises(InvalidWeights):
            Course.load(course.layout, other)


def test_weights_follow_the_declarations_within_limits():
    assert member_weights([0, 0, 0]) == [48, 48, 48]
    assert member_weights([1, 100, 200, 0, 220, 2**32 - 1]) == [12, 24, 48, 48, 52, 64]
