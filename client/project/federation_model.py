"""This machine's model.py, held to the model that the federation's manifest describes."""

from torch import nn

from covey.client.base.settings import InvalidConfig
from covey.client.project.folder import Project
from covey.client.project.manifest import Manifest
from covey.client.project.model_code import build_model
from covey.client.training.behaviour import has_behaviour
from covey.client.training.weights import InvalidWeights, load_weights, weights_hash


def federation_model(project: Project, manifest: Manifest, weights: bytes) -> nn.Module:
    """The project's model with these weights, if it computes what the organizer's model.py did."""
    module, behaviour = build_model(project, manifest.data), manifest.behaviour
    other = f"{project.path(project.config.model.code)} is not the model that was deployed"
    try:
        load_weights(module, weights)
    except InvalidWeights as error:
        raise InvalidWeights(f"{other}, or the weights are damaged: {error}") from error
    if behaviour is not None and not has_behaviour(module, manifest.data.shape, behaviour):
        raise InvalidConfig(
            f"{other}: with the same weights it gives other outputs. Put back the organizer's file"
        )
    return module


def initial_model(project: Project, manifest: Manifest, digest: bytes) -> nn.Module:
    """The federation's model with the weights whose hash is on chain."""
    path = project.path(project.config.model.initial_weights)
    weights = path.read_bytes()
    if weights_hash(weights) != digest:
        raise InvalidConfig(f"{path} is not the initial model whose hash is on chain")
    return federation_model(project, manifest, weights)
