"""Integer inference as docs/proof-system.md defines it: one input and one number at a time."""

from itertools import product

import numpy as np


def under_window(image, window, channel, row, column):
    """The values under each tap. Outside the image they are zero."""
    _, height, width = image.shape
    top, left = (
        at * by - pad
        for at, by, pad in zip((row, column), window.stride, window.padding[:2], strict=True)
    )
    places = product(range(top, top + window.size[0]), range(left, left + window.size[1]))
    return [image[channel, y, x] if 0 <= y < height and 0 <= x < width else 0 for y, x in places]


def exact_sum(layer, parameters, centred, cell):
    channel, row, column = cell
    if layer.kind == "add":
        return centred[cell]
    if layer.kind == "average_pool":
        return sum(under_window(centred, layer.window, *cell))
    inputs = centred.ravel().tolist()
    if layer.window:
        planes = (
            under_window(centred, layer.window, at, row, column) for at in range(len(centred))
        )
        inputs = [value for plane in planes for value in plane]
    pairs = zip(parameters.weights[channel].ravel().tolist(), inputs, strict=True)
    return int(parameters.bias[channel]) + sum(weight * value for weight, value in pairs)


def results(model, sample):
    """Every node's bytes less their zero point, or the exact logits."""
    architecture = model.architecture
    zeros = [architecture.input.zero_point]
    centred = [sample.astype(object) - zeros[0]]
    for node, layer in architecture.nodes.items():
        first = layer.sources[0]
        raw, result = centred[first] + zeros[first], np.empty(architecture.shapes[node], object)
        if layer.kind == "lookup":
            zero = layer.zero_point
        else:
            zero = zeros[first] if layer.kind == "max_pool" else 0 if layer.relu else 128
        for cell in np.ndindex(result.shape):
            if layer.kind == "lookup":
                result[cell] = layer.table[raw[cell]] - zero
            elif layer.kind == "max_pool":
                result[cell] = max(under_window(raw, layer.window, *cell)) - zero
            else:
                parameters = model.parameters.get(node)
                sums = [exact_sum(layer, parameters, centred[at], cell) for at in layer.sources]
                result[cell] = sums[0]
                if node in model.multipliers:
                    scaled = sum(m * s for m, s in zip(model.multipliers[node], sums, strict=True))
                    result[cell] = min(max(zero + (scaled + 2**15) // 2**16, 0), 255) - zero
        zeros.append(zero)
        centred.append(result)
    return centred


def predicted(result):
    logits = result.ravel().tolist()
    return int(logits[0] > 0) if len(logits) == 1 else logits.index(max(logits))


def fires(result):
    _, height, width = result.shape
    return [value > 0 for value in result[:, height // 2, width // 2]]
