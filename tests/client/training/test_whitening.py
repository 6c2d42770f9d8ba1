import numpy as np
import torch
from torch import nn

from covey.client.training.whitening import whitened_gradients


def test_only_the_widest_direction_is_slowed_and_only_inside_the_block():
    layer, x = nn.Linear(2, 1), np.array([[6, 0.1], [-6, 0.1], [6, -0.1], [-6, -0.1]], np.float32)

    def gradient():
        layer.zero_grad()
        layer(torch.ones(2)).backward()
        return layer.weight.grad[0].numpy()

    with whitened_gradients(layer, x):
        np.testing.assert_allclose(gradient(), [4 / 40, 4 / 4.01], rtol=1e-4)
    assert gradient().tolist() == [1, 1]
