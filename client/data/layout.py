"""Images in the order that torch takes them: channels, height, width."""

import math
from typing import Any

from numpy.typing import NDArray

from covey.client.data.examples import DataError


def image_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    """The shape with channels first, if it is that of an image with channels last."""
    is_last = len(shape) == 3 and shape[2] in (1, 3) and shape[0] > 4
    return (shape[2], *shape[:2]) if is_last else shape


def channels_first(values: NDArray[Any]) -> NDArray[Any]:
    """Put images' channels first. Grey ones gain one, and a last axis of 1 or 3 is moved."""
    if values.ndim == 3:
        return values[:, None]
    if values.ndim == 4 and values.shape[3] in (1, 3) and values.shape[1] > 4:
        return values.transpose(0, 3, 1, 2)
    return values


def in_shape(values: NDArray[Any], shape: tuple[int, ...], origin: str) -> NDArray[Any]:
    """The examples in the given shape, where that is clearly another layout of theirs."""
    if values.shape[1:] == shape:
        return values
    if values.ndim == 4 and (values.shape[3], *values.shape[1:3]) == shape:
        return values.transpose(0, 3, 1, 2)
    if values.ndim == 4 and (*values.shape[2:], values.shape[1]) == shape:
        return values.transpose(0, 2, 3, 1)
    have, want = ([size for size in each if size > 1] for each in (values.shape[1:], shape))
    if math.prod(have) == math.prod(want) and (have == want or 1 in (len(have), len(want))):
        return values.reshape(len(values), *shape)
    raise DataError(f"{origin} has examples of shape {values.shape[1:]}; the model takes {shape}")
