"""The model.py of the stored state folders."""

from torch import nn


def build_model(shape, classes):
    return nn.Sequential(nn.Linear(*shape, 4), nn.ReLU(), nn.Linear(4, classes))


def build_encoder():
    return lambda texts: [[text.count(letter) for letter in "aeiu"] for text in texts]
