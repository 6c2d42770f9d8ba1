import numpy as np
from torch import nn

from covey.client.data.examples import Examples
from covey.client.training.settings import TrainingSettings
from covey.client.training.train import seeded

TRAINING = TrainingSettings(epochs=1, batch_size=20, learning_rate=0.01)


def blobs(count, seed, flipped=False):
    x = np.random.default_rng(seed).normal(size=(count, 4)).astype(np.float32)
    return Examples(x, ((x[:, 0] > 0) != flipped).astype(np.int64))


def network():
    with seeded(0):
        return nn.Linear(4, 2)
