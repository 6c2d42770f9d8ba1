"""Small modules, written in the many ways that people write them."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

IMAGE, TABLE, SEQUENCE = (3, 12, 11), (9,), (2, 17)


class Written(nn.Module):
    """A class whose `forward` is the given function."""

    def __init__(self, forward, **parts):
        super().__init__()
        self.function = forward
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, x):
        return self.function(self, x)


def tutorial():
    def forward(net, x):
        x = functional.relu(functional.max_pool2d(net.first(x), 2))
        x = functional.relu(net.drop(net.second(x)), inplace=True)
        x = functional.dropout(x.view(x.size(0), -1), training=net.training)
        return functional.log_softmax(net.head(x), dim=1)

    parts = {"first": nn.Conv2d(3, 4, 3), "second": nn.Conv2d(4, 5, 2), "head": nn.Linear(60, 7)}
    return Written(forward, drop=nn.Dropout2d(), **parts), IMAGE


def residual():
    def forward(net, x):
        x = torch.relu(net.stem(x))
        y = net.block(x)
        y += net.shortcut(x)
        return net.head(functional.adaptive_avg_pool2d(y.relu(), 1).flatten(1))

    def normalised(*arguments):
        return nn.Sequential(nn.Conv2d(*arguments, bias=False), nn.BatchNorm2d(arguments[1]))

    block = nn.Sequential(
        normalised(4, 6, 3, 2, 1), nn.ReLU(inplace=True), normalised(6, 6, 3, 1, 1)
    )
    parts = {"stem": normalised(3, 4, 3, 1, 1), "shortcut": normalised(4, 6, 1, 2)}
    return Written(forward, block=block, head=nn.Linear(6, 4), **parts), IMAGE


def pre_activation():
    def forward(net, x):
        x = net.stem((x - 0.25) / 2)
        x = x + net.inner(functional.relu(net.norm(x)))
        return net.head(x.mean(dim=(2, 3)))

    parts = {"stem": nn.Conv2d(3, 4, 3, padding=1), "inner": nn.Conv2d(4, 4, 3, padding="same")}
    return Written(forward, norm=nn.BatchNorm2d(4), head=nn.Linear(4, 3), **parts), IMAGE


def late_batch_norm():
    first = nn.BatchNorm1d(9), nn.Linear(9, 12), nn.ReLU(), nn.BatchNorm1d(12), nn.Dropout()
    second = nn.Linear(12, 8, bias=False), nn.BatchNorm1d(8, affine=False), nn.Tanh()
    return nn.Sequential(*first, *second, nn.Linear(8, 3), nn.Softmax(dim=1)), TABLE


def binary():
    def forward(net, x):
        x = functional.leaky_relu(net.first(x), 0.2) + x
        return torch.sigmoid(net.head(x)).squeeze(-1)

    return Written(forward, first=nn.Linear(9, 9), head=nn.Linear(9, 1)), TABLE


def activations():
    kinds = (
        nn.GELU(),
        nn.SiLU(),
        nn.ELU(0.5),
        nn.Hardswish(),
        nn.Mish(),
        nn.GELU("tanh"),
        nn.ReLU6(),
    )

    def forward(net, x):
        branches = [kind(layer(x)) for kind, layer in zip(kinds, net.layers, strict=True)]
        return net.head(functional.softsign(sum(branches[1:], branches[0])))

    layers = nn.ModuleList(nn.Linear(9, 5) for _ in kinds)
    return Written(forward, layers=layers, head=nn.Linear(5, 4)), TABLE


def odd_windows():
    return nn.Sequential(
        nn.ZeroPad2d((1, 0, 2, 1)),
        nn.Conv2d(3, 6, (3, 2), stride=(1, 2), dilation=(2, 1), groups=3),
        nn.MaxPool2d(3, 2, padding=1, ceil_mode=True),
        nn.Sigmoid(),
        nn.AvgPool2d(3, 1, padding=1),
        nn.Conv2d(6, 5, 1),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
    ), IMAGE


def channels_last():
    def forward(net, x):
        x = net.first(x.reshape(-1, 1, 6, 5) / 4).tanh()
        return net.head(torch.flatten(x.permute(0, 2, 3, 1), 1)).relu()

    return Written(forward, first=nn.Conv2d(1, 3, 3), head=nn.Linear(36, 5)), (30,)


def sequence():
    layers = nn.Conv1d(2, 4, 3, padding=1), nn.BatchNorm1d(4), nn.ReLU(), nn.MaxPool1d(2)
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(32, 3)), SEQUENCE


ZOO = [
    *(tutorial, residual, pre_activation, late_batch_norm, binary),
    *(activations, odd_windows, channels_last, sequence),
]


def build(make, seed=0):
    """The module with batch-norm statistics that are not the defaults, and inputs for it."""
    torch.manual_seed(seed)
    module, shape = make()
    with torch.no_grad():
        for part in module.modules():
            if isinstance(part, nn.BatchNorm1d | nn.BatchNorm2d):
                for tensor in (*part.parameters(), part.running_mean, part.running_var):
                    tensor.uniform_(0.5, 1.5)
                part.running_mean -= 1
    return module.eval(), np.random.default_rng(0).normal(size=(64, *shape)).astype(np.float32)


def outputs_of(module, x):
    with torch.no_grad():
        return module(torch.from_numpy(x)).numpy().reshape(len(x), -1)


def assert_same_function(logits, outputs):
    """Up to the last step, which the importers drop."""
    found = torch.from_numpy(np.ascontiguousarray(logits))
    endings = found, found.sigmoid(), found.softmax(1), found.log_softmax(1)
    assert min(np.abs(ending.numpy() - outputs).max() for ending in endings) < 1e-4
