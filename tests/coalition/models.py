"""What a model's neurons should be when they arrive."""

from covey.prover.network.weights import neuron_bytes


def rows_of(model):
    layers = (neuron_bytes(model.parameters[node]) for node in model.architecture.weight_shapes)
    return [row.tolist() for layer in layers for row in layer]
