import copy
import json

import pytest
import torch
from torch import nn

from covey.client.training.behaviour import behaviour_of, has_behaviour
from covey.client.training.loss import TrainingError

SHAPE = (1, 8, 8)


class Block(nn.Module):
    def __init__(self, shortcut):
        super().__init__()
        self.shortcut, self.layer = shortcut, nn.Linear(16, 16)

    def forward(self, x):
        return self.layer(x).relu() + self.shortcut * x


def network(activation=nn.ReLU, pool=nn.MaxPool2d, padding="zeros", shortcut=1, dropout=0.1):
    return nn.Sequential(
        nn.Conv2d(1, 4, 3, padding=1, padding_mode=padding),
        nn.BatchNorm2d(4),
        activation(),
        pool(4),
        nn.Flatten(),
        nn.Dropout(dropout),
        *(Block(shortcut if depth == 0 else 1) for depth in range(6)),
        nn.Linear(16, 3),
    )


@pytest.mark.parametrize(
    "edit",
    [
        {"activation": nn.Tanh},
        {"activation": nn.ReLU6},
        {"activation": nn.LeakyReLU},
        {"activation": nn.GELU},
        {"pool": nn.AvgPool2d},
        {"padding": "reflect"},
        {"shortcut": 0},
        {"shortcut": 0.99},
    ],
    ids=str,
)
def test_an_edit_that_keeps_every_shape_is_noticed(edit):
    assert not has_behaviour(network(**edit), SHAPE, behaviour_of(network(), SHAPE))


def test_other_weights_and_an_edit_to_training_alone_pass():
    trained = network(dropout=0.5)
    trained(torch.ones(4, *SHAPE))
    before = copy.deepcopy(trained.state_dict())
    assert has_behaviour(trained, SHAPE, json.loads(json.dumps(behaviour_of(network(), SHAPE))))
    assert all(torch.equal(before[name], now) for name, now in trained.state_dict().items())


class Double(nn.Sequential):
    """Rounds otherwise, as another machine would."""

    def forward(self, x):
        return super().forward(x.double())


@pytest.mark.parametrize(
    "layers",
    [
        lambda: list(network()),
        lambda: [*network(nn.Tanh), nn.Softmax(1)],
        lambda: [nn.Flatten(), *(f for _ in range(30) for f in (nn.Linear(64, 64), nn.Tanh()))],
        lambda: [nn.Flatten(1, 2), nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)],
    ],
    ids=["convolutional", "softmax", "deep", "attention"],
)
def test_rounding_is_no_edit(layers):
    precise = behaviour_of(Double(*layers()).double(), SHAPE)
    assert has_behaviour(nn.Sequential(*layers()), SHAPE, precise)


def test_the_numbers_are_those_that_federations_have_stored():
    stored = (-0.200831, -0.687985, -0.363320)
    assert behaviour_of(nn.Linear(2, 2), (2,))[8:11] == pytest.approx(stored, abs=1e-5)


def test_a_model_for_other_inputs_is_named():
    with pytest.raises(TrainingError, match=r"inputs of shape \(5,\)"):
        behaviour_of(nn.Linear(4, 2), (5,))
