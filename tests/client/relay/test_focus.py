import numpy as np
import pytest
import torch
from torch import nn

from covey.client.data.examples import Examples
from covey.client.project.relay_settings import RelaySettings
from covey.client.relay.focus import favour_weak_classes, shift_constant_inputs
from covey.client.relay.learner import RelayLearner
from covey.client.training.privacy import PrivateTraining
from covey.client.training.privacy_settings import PrivacySettings
from covey.client.training.settings import TrainingSettings
from covey.client.training.train import seeded
from covey.client.training.weights import dump_weights, load_tensors


def rows_predicted_as(predicted, y):
    """Examples on which `chooser()` names these classes. The last column numbers the rows."""
    x = np.column_stack([np.eye(3)[predicted], np.arange(len(y))])
    return Examples(x.astype(np.float32), y)


def chooser():
    layer = nn.Linear(4, 3, bias=False)
    layer.weight.data = torch.eye(3, 4)
    return layer


def images(count=60):
    """Images of 2 by 2 whose last pixel is always background."""
    x = np.random.default_rng(0).normal(size=(count, 1, 2, 2)).astype(np.float32)
    x[..., 1, 1] = -0.8
    return Examples(x, (x[:, 0, 0, 0] > 0).astype(np.int64))


def dense():
    with seeded(0):
        return nn.Sequential(nn.Flatten(), nn.Linear(4, 2))


def test_a_model_that_is_right_trains_on_each_example_once():
    y = np.repeat([2, 0], [90, 10])
    favoured = favour_weak_classes(chooser(), rows_predicted_as(y, y), 0)
    assert sorted(favoured.x[:, 3]) == list(range(100))


@pytest.mark.parametrize(("size", "expected"), [(20, 90), (1, 28)])
def test_a_class_that_the_model_has_lost_is_repeated_and_other_rows_give_way(size, expected):
    y = np.repeat([0, 2], [200 - size, size])
    examples = rows_predicted_as(np.zeros_like(y), y)
    first, again, other = (favour_weak_classes(chooser(), examples, seed) for seed in (0, 0, 1))
    assert len(first) == 200
    assert (first.y == 2).sum() == pytest.approx(expected, abs=5)
    assert np.array_equal(first.x, again.x)
    assert set(first.x[:, 3]) != set(other.x[:, 3])


def test_a_constant_inputs_change_goes_to_the_biases():
    module, examples = dense(), images()
    start, mean = dump_weights(module), torch.from_numpy(examples.x.mean(axis=0, keepdims=True))
    module[1].weight.data += 1
    before = module(mean)
    shift_constant_inputs(module, start, examples)
    change = module[1].weight - load_tensors(start)["1.weight"]
    assert change[:, 3].abs().max() < 1e-5 < 0.8 < change[:, :3].min()
    torch.testing.assert_close(module(mean), before)


def test_a_first_layer_with_no_trained_bias_to_take_it_stays_as_it_is():
    frozen_bias = dense()
    frozen_bias[1].bias.requires_grad_(False)
    no_bias = nn.Sequential(nn.Flatten(), nn.Linear(4, 2, bias=False))
    for module in (frozen_bias, no_bias, nn.Sequential(nn.Conv2d(1, 2, 2), nn.Flatten())):
        start = dump_weights(module)
        next(module.parameters()).data += 1
        trained = dump_weights(module)
        shift_constant_inputs(module, start, images())
        assert dump_weights(module) == trained


def test_a_member_sends_nothing_for_a_background_pixel_and_declares_at_most_1000():
    settings = TrainingSettings(), RelaySettings()
    learner = RelayLearner(dense(), images(1100), images(0), *settings)
    start = dump_weights(dense())
    change = load_tensors(learner.train_on_all(start))["1.weight"] - load_tensors(start)["1.weight"]
    assert change[:, 3].abs().max() < 1e-5 < 1 < change[:, 0].abs().min()
    assert learner.declared_examples == 1000


def test_under_a_budget_an_update_is_the_result_of_dp_sgd_alone():
    def privacy():
        private = PrivateTraining(PrivacySettings(epsilon=8, delta=1e-5), 20)
        private.rng = np.random.default_rng(0)
        return private

    training, plain, planned = TrainingSettings(), dense(), privacy()
    learner = RelayLearner(dense(), images(), images(0), training, RelaySettings(), None, privacy())
    planned.plan(20 * training.epochs, votes=20)
    planned.train(plain, images(), training)
    assert learner.train_on_all(dump_weights(dense())) == dump_weights(plain)
