"""Whether two modules compute the same function, told from their outputs on made-up numbers.

Weights and inputs come from SHAKE-256, so the outputs show nothing of anyone's data or model, and
are the same under every version of NumPy and torch. This catches a mistaken edit, not a cheat.
"""

import hashlib
import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.func import functional_call

from covey.client.training.loss import TrainingError

# Small, usual and large inputs: a ReLU6 is a ReLU below 6, and a tanh is a line near 0.
_MAGNITUDES = (0.125, 1.0, 16.0)
_INPUTS = 8
_ROUNDING = 1e-5  # well above what float32 sums differ by between machines


def behaviour_of(module: nn.Module, shape: Sequence[int]) -> tuple[float, ...]:
    """A few numbers that follow from the module's code, whatever its weights are."""
    return tuple(_outputs(module, shape).ravel().tolist())


def has_behaviour(module: nn.Module, shape: Sequence[int], behaviour: Sequence[float]) -> bool:
    """Whether the module gives these numbers, up to rounding as far as it magnifies that."""
    outputs, nudged = _outputs(module, shape), _outputs(module, shape, nudge=_ROUNDING)
    if len(behaviour) != outputs.size:
        return False
    noise = np.abs(nudged - outputs) + _ROUNDING * np.abs(outputs)
    difference = np.abs(outputs - np.reshape(behaviour, outputs.shape))
    return bool((difference.max(axis=1) <= 10 * noise.max(axis=1)).all())


def _outputs(module: nn.Module, shape: Sequence[int], nudge: float = 0) -> NDArray[np.float64]:
    """For each magnitude and input, a weighted sum of the module's outputs."""
    weights = {}
    for name, weight in module.named_parameters():
        spread = math.sqrt(6 / max(2, math.prod(weight.shape[1:])))
        weights[name] = (spread * _made_up(name, weight.shape)).to(weight)
    stored = module.state_dict().keys()
    for name, buffer in module.named_buffers():
        if name in stored and buffer.is_floating_point():  # positive, as a variance must be
            weights[name] = (1 + _made_up(name, buffer.shape) / 2).to(buffer)
    batch = (_INPUTS, *shape)
    x = _made_up("/inputs", batch) + nudge * _made_up("/nudge", batch)
    try:
        with torch.no_grad():
            outputs = [functional_call(module.eval(), weights, size * x) for size in _MAGNITUDES]
        rows = torch.stack(outputs).reshape(len(_MAGNITUDES), _INPUTS, -1).nan_to_num(0, 0, 0)
    except (RuntimeError, ValueError, IndexError, TypeError) as error:
        raise TrainingError(
            f"the model does not turn inputs of shape {tuple(shape)} into one tensor: {error}"
        ) from error
    return (rows.double() @ _made_up("/mixture", rows.shape[2:]).double()).numpy()


def _made_up(name: str, shape: Sequence[int]) -> Tensor:
    """Numbers that follow from the name alone, spread evenly from -1 to 1."""
    stream = hashlib.shake_256(name.encode()).digest(2 * math.prod(shape))
    return torch.tensor(np.frombuffer(stream, "<i2") / np.float32(2**15)).reshape(tuple(shape))
