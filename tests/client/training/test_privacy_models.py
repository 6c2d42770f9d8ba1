"""DP-SGD trains every valid model on its true gradients, and charges for none that fails."""

import copy

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from covey.client.base.state import StateFolder
from covey.client.data.examples import Examples
from covey.client.training import privacy
from covey.client.training.loss import TrainingError
from covey.client.training.privacy import PrivateTraining
from covey.client.training.privacy_settings import ACCOUNT, PrivacySettings
from covey.client.training.settings import TrainingSettings

BUDGET = PrivacySettings(epsilon=3, delta=1e-5)
TRAINING = TrainingSettings(epochs=1, batch_size=6)
EXAMPLES = Examples(
    np.random.default_rng(0).normal(size=(12, 4)).astype(np.float32), np.arange(12) % 2
)


class Net(nn.Module):
    def __init__(self, body, **layers):
        super().__init__()
        self.body, self.a, self.b, self.head = body, *(nn.Linear(4, n) for n in (4, 4, 2))
        for name, layer in layers.items():
            self.add_module(name, layer)

    def forward(self, x):
        return self.head(self.body(self, x))


def shortcut(net, x):
    out = net.b(hidden := net.a(x).relu())
    out += hidden
    return functional.relu(out, inplace=True)


def summed_into_zeros(net, x):
    out = torch.zeros(len(x), 4)
    out += net.a(x)
    return net.b(out)


def scaled_in_place(net, x):
    x -= 0.5
    return net.b(net.a(x).mul_(2).tanh_())


def tied():
    net = Net(lambda net, x: net.b(net.a(x).tanh()))
    net.b.weight = net.a.weight
    return net


def partly_frozen():
    net = Net(shortcut)
    net.a.requires_grad_(False)
    net.b.bias.requires_grad_(False)
    return net


MODELS = {
    "shortcut": lambda: Net(shortcut),
    "summed into zeros": lambda: Net(summed_into_zeros),
    "input changed in place": lambda: Net(scaled_in_place),
    "unused layer": lambda: Net(lambda net, x: net.a(x)),
    "discarded output": lambda: Net(lambda net, x: (net.b(x), net.a(x))[1]),
    "layer used twice": lambda: Net(lambda net, x: net.b(net.a(net.a(x).tanh()))),
    "tied weights": tied,
    "weight used outside its layer": lambda: Net(lambda net, x: net.b(net.a(x) @ net.a.weight)),
    "partly frozen": partly_frozen,
    "features folded into the batch": lambda: Net(
        lambda net, x: net.b(net.pair(net.a(x).view(-1, 2)).view(-1, 4)), pair=nn.Linear(2, 2)
    ),
    "convolution with reflected edges": lambda: Net(
        lambda net, x: net.b(net.a(net.conv(x[:, None])[:, 0])),
        conv=nn.Conv1d(1, 1, 3, padding=1, padding_mode="reflect"),
    ),
    "recurrent": lambda: Net(
        lambda net, x: net.cell(x[:, :, None])[0][:, -1], cell=nn.LSTM(1, 4, batch_first=True)
    ),
}


def flat(tensors):
    return torch.cat([tensor.detach().flatten() for tensor in tensors])


@pytest.fixture(params=MODELS)
def module(request):
    torch.manual_seed(0)
    return MODELS[request.param]()


def test_a_step_is_the_mean_of_each_examples_clipped_gradient(module):
    clip, learned = 0.1, [weight for weight in module.parameters() if weight.requires_grad]
    expected = flat(learned)
    for x, y in zip(torch.tensor(EXAMPLES.x), torch.tensor(EXAMPLES.y), strict=True):
        loss = functional.cross_entropy(module(x[None].clone()), y[None])
        gradient = flat(torch.autograd.grad(loss, learned, materialize_grads=True))
        expected -= gradient * min(1, clip / gradient.norm()) / len(EXAMPLES)
    plain = TrainingSettings(learning_rate=1, momentum=0)
    privacy._descend(module, EXAMPLES, plain, clip, noise=0.0, rate=1.0, steps=1)
    assert torch.allclose(flat(learned), expected, atol=1e-6)


def test_a_valid_model_trains_and_what_is_frozen_stays(module):
    before, examples = copy.deepcopy(module), copy.deepcopy(EXAMPLES)
    training = PrivateTraining(BUDGET, 1)
    training.check(module, examples)
    assert training.train(module, examples, TRAINING)
    for old, new in zip(before.parameters(), module.parameters(), strict=True):
        assert torch.equal(old, new) != new.requires_grad
    assert np.array_equal(examples.x, EXAMPLES.x)


class Voting(nn.Sequential):
    """Each pair of features votes, so every layer sees two rows for each example."""

    def forward(self, x):
        return super().forward(x.view(-1, 2)).view(len(x), 2, 2).mean(dim=1)


def test_an_example_of_several_rows_moves_a_step_by_no_more_than_the_clip():
    module = Voting(nn.Linear(2, 2))
    before = flat(module.parameters())
    one = Examples(np.full((1, 4), 0.5, np.float32), np.zeros(1, np.int64))
    plain = TrainingSettings(learning_rate=1, momentum=0)
    privacy._descend(module, one, plain, clip=0.01, noise=0.0, rate=1.0, steps=1)
    assert (flat(module.parameters()) - before).norm() == pytest.approx(0.01, rel=1e-3)


def only_in_evaluation(net, x):
    return net.a(x[:, :3] if net.training else x)


@pytest.mark.parametrize(
    ("broken", "labels", "cause"),
    [
        (Net(lambda net, x: net.a(x).sigmoid().add_(1)), 0, "modified by an inplace operation"),
        (Net(only_in_evaluation), 0, "cannot be multiplied"),
        (Net(shortcut).requires_grad_(False), 0, "nothing to train"),
        (Net(shortcut), 1, "tells 2 classes apart; the data has 3"),
    ],
)
def test_a_model_that_cannot_train_is_refused_and_costs_nothing(broken, labels, cause, tmp_path):
    examples = Examples(EXAMPLES.x, EXAMPLES.y + labels)
    with StateFolder(tmp_path) as state:
        training = PrivateTraining(BUDGET, 1, state)
        with pytest.raises(TrainingError, match=cause):
            training.check(broken, examples)
        with pytest.raises(TrainingError, match=cause):
            training.train(broken, examples, TRAINING)
        assert state.read(ACCOUNT) is None


def test_a_budget_that_no_noise_meets_is_refused_at_the_check():
    with pytest.raises(TrainingError, match="no noise reaches"):
        PrivateTraining(PrivacySettings(epsilon=1e-4, delta=1e-5), 1).check(tied(), EXAMPLES)
