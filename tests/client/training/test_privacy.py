import copy

import numpy as np
import pytest
import torch
from opacus.accountants import PRVAccountant
from scipy import stats
from torch import nn

from covey.client.base.state import StateFolder
from covey.client.data.examples import Examples
from covey.client.training import privacy
from covey.client.training.evaluate import accuracy
from covey.client.training.learner import Learner
from covey.client.training.loss import TrainingError
from covey.client.training.privacy import PrivateTraining
from covey.client.training.privacy_settings import PrivacySettings
from covey.client.training.settings import TrainingSettings
from covey.coalition.merge.settings import MergeSettings
from covey.prover.network.encoding import encoding_for_range

BUDGET = PrivacySettings(epsilon=3, delta=1e-5)
TRAINING = TrainingSettings(epochs=1, batch_size=100)


def blobs(count=1000):
    x = np.random.default_rng(0).normal(size=(count, 4)).astype(np.float32)
    return Examples(x, (x[:, 0] > 0).astype(np.int64))


def weights(module):
    return nn.utils.parameters_to_vector(module.parameters()).detach().clone()


def test_learns_with_in_place_activations():
    torch.manual_seed(0)
    module = nn.Sequential(nn.Linear(4, 16), nn.ReLU(inplace=True), nn.Linear(16, 2))
    assert PrivateTraining(BUDGET, 5).train(module, blobs(), TRAINING, share=5)
    assert accuracy(module, blobs()) > 0.85


def test_stops_at_the_budget_across_restarts(tmp_path):
    module, made = nn.Linear(4, 2), []
    for _ in range(4):
        with StateFolder(tmp_path) as state:
            training, before = PrivateTraining(BUDGET, 3, state), weights(module)
            made.append(training.train(module, blobs(), TRAINING))
            assert torch.equal(before, weights(module)) != made[-1]
            history = state.read_json("privacy-account.json")
    assert made == [True, True, True, False]
    assert 2.9 < training.spent <= 3
    other = PRVAccountant()
    other.history = [tuple(entry) for entry in history]
    assert [steps for _, _, steps in history] == [30]
    assert other.get_epsilon(1e-5) <= 3


def test_a_pass_is_charged_before_it_is_made(tmp_path, monkeypatch):
    def crash(_module, examples, *_, **__):
        if examples.x.any():  # not the rehearsal on made-up inputs
            raise KeyboardInterrupt

    monkeypatch.setattr(privacy, "_descend", crash)
    with StateFolder(tmp_path) as state:
        with pytest.raises(KeyboardInterrupt):
            PrivateTraining(BUDGET, 3, state).train(nn.Linear(4, 2), blobs(), TRAINING)
        assert PrivateTraining(BUDGET, 3, state).spent > 1


def test_no_seed_fixes_the_noise():
    first = nn.Linear(4, 2)
    second = copy.deepcopy(first)
    for module in (first, second):
        torch.manual_seed(0)
        np.random.seed(0)  # noqa: NPY002
        PrivateTraining(BUDGET, 1).train(module, blobs(100), TRAINING)
    assert not torch.equal(weights(first), weights(second))


def one_step(examples, clip, noise, rate=1.0):
    """The sum of gradients that one step of plain SGD used."""
    module = nn.Linear(examples.x.shape[1], 2, bias=False)
    nn.init.zeros_(module.weight)
    plain = TrainingSettings(learning_rate=1, momentum=0)
    privacy._descend(module, examples, plain, clip, noise, rate, steps=1)
    return -weights(module).numpy() * rate * len(examples)


@pytest.mark.parametrize("rate", [1.0, 1e-12], ids=["full batch", "empty batch"])
def test_noise_is_normal_at_the_scale_that_is_charged(rate):
    silent = Examples(np.zeros((4, 20_000), np.float32), np.zeros(4, np.int64))
    assert stats.kstest(one_step(silent, 0.5, 3.0, rate), "norm", (0, 1.5)).statistic < 0.02


def test_one_example_moves_a_step_by_at_most_the_clip():
    calm, wild = blobs(10), blobs(10)
    calm.x[0], wild.x[0] = 0, 1e6
    shift = np.linalg.norm(one_step(wild, 0.5, 0.0) - one_step(calm, 0.5, 0.0))
    assert shift == pytest.approx(0.5, abs=1e-4)


def test_an_example_whose_gradient_overflows_does_not_show():
    module = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 2))
    nn.init.ones_(module[0].weight)
    examples = blobs(10)
    examples.x[0] = 3e38
    assert PrivateTraining(BUDGET, 1).train(module, examples, TRAINING)
    assert weights(module).isfinite().all()


class Centred(nn.Module):
    def forward(self, x):
        return x - x.mean(dim=0) if self.training else x


class Remembering(nn.Module):
    def __init__(self, above=-np.inf):
        super().__init__()
        self.above = above
        self.register_buffer("seen", torch.zeros(4))

    def forward(self, x):
        if self.training and x.max() > self.above:
            self.seen += x.detach().sum(dim=0)
        return x


def after(layer):
    return nn.Sequential(layer, nn.Linear(4, 2))


def test_only_what_went_through_the_noise_changes():
    module, examples = after(Remembering(above=100)), blobs(10)
    examples.x[0] = 1000
    assert PrivateTraining(BUDGET, 1).train(module, examples, TRAINING)
    assert not module[0].seen.any()


def test_covers_dropout():
    assert PrivateTraining(BUDGET, 1).train(after(nn.Dropout()), blobs(10), TRAINING)


@pytest.mark.parametrize(
    ("module", "step", "delta", "cause"),
    [
        (nn.Sequential(nn.Linear(4, 2), nn.BatchNorm1d(2)), None, 1e-5, "BatchNorm"),
        (after(nn.BatchNorm1d(4, affine=False)), None, 1e-5, "BatchNorm"),
        (after(nn.BatchNorm1d(4).requires_grad_(False)), None, 1e-5, "BatchNorm"),
        (after(Centred()), None, 1e-5, "depends on the others"),
        (after(Remembering()), None, 1e-5, "0.seen"),
        (nn.Linear(4, 2), print, 1e-5, "training_step"),
        (nn.Linear(4, 2), None, 1e-3, "delta"),
    ],
)
def test_refuses_what_it_cannot_cover(module, step, delta, cause):
    with pytest.raises(TrainingError, match=cause):
        PrivateTraining(PrivacySettings(epsilon=1, delta=delta), 1).check(module, blobs(), step)


def test_the_exchange_publishes_nothing_of_the_data_but_through_dp_sgd():
    module = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 2))

    def scales(spread, budget):
        examples = Examples(blobs().x * spread, blobs().y)
        encoding = encoding_for_range((4,), -4, 4)
        learner = Learner(module, encoding, examples, TRAINING, MergeSettings(), privacy=budget)
        return learner.quantise().scales

    assert scales(1, None) != scales(0.1, None)
    assert scales(1, PrivateTraining(BUDGET, 1)) == scales(0.1, PrivateTraining(BUDGET, 1))
