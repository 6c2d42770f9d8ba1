"""How a member spends the bounded length of its update where it counts.

An attacker spends all of its length on one aim. Honest members withstand that only if theirs goes
to what the model gets wrong, and if inputs that tell them nothing have short columns.
"""

import numpy as np
import torch
from torch import Tensor, nn

from covey.client.data.examples import Examples
from covey.client.training.evaluate import predict
from covey.client.training.weights import load_tensors

_FEW_EXAMPLES = 5  # a class of this many gets half its due, since they may be mislabelled
_SAMPLED_EXAMPLES = 1024


def favour_weak_classes(module: nn.Module, examples: Examples, seed: int) -> Examples:
    """As many examples, with those of the classes that the model gets wrong repeated.

    Before the parts are scaled to one, each class has at least its error rate as its part.
    """
    y, count = examples.y, len(examples)
    sizes = np.bincount(y)[y]
    error_rates = np.bincount(y, predict(module, examples.inputs) != y)[y] / sizes
    copies = np.maximum(count * error_rates / (sizes + _FEW_EXAMPLES), 1)
    order = np.lexsort((np.random.default_rng(seed).random(count), y))
    ends = np.cumsum(copies[order])
    marks = (np.arange(count) + 0.5) * ends[-1] / count
    return examples.take(order[np.searchsorted(ends, marks)])


def shift_constant_inputs(module: nn.Module, start: bytes, examples: Examples) -> None:
    """Move what a dense first layer learnt from each input's constant part into its biases.

    An image's background is not zero once scaled, so its columns train as biases do. Their bounds
    would then leave room for a patch backdoor. The outputs for the mean input stay as they are.
    """
    name, layer = next(
        (name, one) for name, one in module.named_modules() if list(one.parameters(recurse=False))
    )
    trained = {own for own, one in layer.named_parameters() if one.requires_grad}
    if type(layer) is not nn.Linear or trained != {"weight", "bias"}:
        return
    seen: list[Tensor] = []
    sample = examples.inputs[:: -(-len(examples) // _SAMPLED_EXAMPLES)]
    with torch.no_grad(), layer.register_forward_pre_hook(lambda _, given: seen.extend(given)):
        module.eval()(torch.from_numpy(sample).contiguous())
    if not seen:
        return
    inputs = torch.cat([one.reshape(-1, layer.in_features) for one in seen])
    mean = inputs.mean(dim=0)
    varying_part = 1 - (mean.square() / inputs.square().mean(dim=0)).nan_to_num(0)
    # Squared, since an input that seldom leaves the background would still carry a patch.
    kept = varying_part.square()
    with torch.no_grad():
        moved = (layer.weight - load_tensors(start)[f"{name}.weight".lstrip(".")]) * (1 - kept)
        layer.weight -= moved
        layer.bias.add_(moved @ mean)
