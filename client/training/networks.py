"""The networks of the demo, the simulation and the benchmarks."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from covey.client.training.loss import TrainingError
from covey.client.training.train import seeded


class Perceptron(nn.Sequential):
    """A perceptron, which is 784-64-32-10 on MNIST."""

    def __init__(
        self, shape: Sequence[int], outputs: int, hidden: Sequence[int] = (64, 32)
    ) -> None:
        widths = [math.prod(shape), *hidden]
        layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
        super().__init__(nn.Flatten(), *layers, nn.Linear(widths[-1], outputs))


class LinearHead(nn.Sequential):
    """One layer behind dropout, for a pretrained encoder's features."""

    def __init__(self, shape: Sequence[int], outputs: int) -> None:
        super().__init__(nn.Flatten(), nn.Dropout(0.3), nn.Linear(math.prod(shape), outputs))


class LeNet5(nn.Sequential):
    """LeCun's LeNet-5 as it is written today, with ReLU and max pooling."""

    def __init__(self, shape: Sequence[int], outputs: int) -> None:
        channels, height, width = _image_shape(shape, smallest=12)
        area = ((height // 2 - 4) // 2) * ((width // 2 - 4) // 2)
        super().__init__(
            nn.Conv2d(channels, 6, 5, padding=2),
            nn.ReLU(),
            nn.MaxPool2d(2),
            nn.Conv2d(6, 16, 5),
            nn.ReLU(),
            nn.MaxPool2d(2),
            nn.Flatten(),
            nn.Linear(16 * area, 120),
            nn.ReLU(),
            nn.Linear(120, 84),
            nn.ReLU(),
            nn.Linear(84, outputs),
        )


class TCLearnCnn(nn.Sequential):
    """Appendix A of Boland's TCLearn thesis: 1,199,882 parameters on MNIST."""

    def __init__(self, shape: Sequence[int], outputs: int) -> None:
        channels, height, width = _image_shape(shape, smallest=6)
        super().__init__(
            nn.Conv2d(channels, 32, 3),
            nn.ReLU(),
            nn.Conv2d(32, 64, 3),
            nn.ReLU(),
            nn.MaxPool2d(2),
            nn.Dropout(0.25),
            nn.Flatten(),
            nn.Linear(64 * ((height - 4) // 2) * ((width - 4) // 2), 128),
            nn.ReLU(),
            nn.Dropout(0.5),
            nn.Linear(128, outputs),
        )
        # Keras's initialisation, which the thesis used.
        for layer in self:
            if isinstance(layer, nn.Conv2d | nn.Linear) and layer.bias is not None:
                nn.init.xavier_uniform_(layer.weight)
                nn.init.zeros_(layer.bias)
        # Nearly twice as fast on a CPU.
        for parameter in self.parameters():
            if parameter.ndim == 4:
                parameter.data = parameter.data.contiguous(memory_format=torch.channels_last)


class SmallResNet(nn.Module):
    """A strided stem and one residual block, each convolution with batch norm."""

    def __init__(self, shape: Sequence[int], outputs: int, filters: int = 8) -> None:
        super().__init__()
        channels, height, width = _image_shape(shape, smallest=4)
        self.stem = _normalised_convolution(channels, filters, stride=2)
        self.first = _normalised_convolution(filters, filters, stride=1)
        self.second = _normalised_convolution(filters, filters, stride=1)
        self.head = nn.Linear(filters * ((height + 1) // 4) * ((width + 1) // 4), outputs)

    def forward(self, x: Tensor) -> Tensor:
        x = functional.relu(self.stem(x))
        x = functional.relu(x + self.second(functional.relu(self.first(x))))
        logits: Tensor = self.head(functional.avg_pool2d(x, 2).flatten(1))
        return logits


NETWORKS: dict[str, Callable[[Sequence[int], int], nn.Module]] = {
    "mlp": Perceptron,
    "linear": LinearHead,
    "lenet": LeNet5,
    "tclearn": TCLearnCnn,
    "resnet": SmallResNet,
}


def build_network(name: str, shape: Sequence[int], outputs: int, seed: int) -> nn.Module:
    if name not in NETWORKS:
        raise TrainingError(f"unknown network {name!r}; choose from {', '.join(NETWORKS)}")
    with seeded(seed):
        return NETWORKS[name](shape, outputs).eval()


def _normalised_convolution(inputs: int, outputs: int, stride: int) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


def _image_shape(shape: Sequence[int], smallest: int) -> tuple[int, int, int]:
    if len(shape) != 3 or min(shape[1:]) < smallest:
        raise TrainingError(
            f"this network takes images of at least {smallest} by {smallest}, "
            f"not inputs of shape {tuple(shape)}"
        )
    return shape[0], shape[1], shape[2]
