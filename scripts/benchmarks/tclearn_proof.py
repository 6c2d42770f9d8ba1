"""Prints the CPU seconds of proving TCLearn's CNN on 32 inputs, with any release of Covey."""

import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from covey.client import api
from covey.client.training.networks import TCLearnCnn


def cpu_seconds() -> float:
    """The faster of two proofs, so that loading the kernels does not count."""
    torch.manual_seed(0)
    x = np.random.default_rng(0).random((32, 1, 28, 28), np.float32)
    with tempfile.TemporaryDirectory() as folder:
        file, module = Path(folder, "model.onnx"), TCLearnCnn(x.shape[1:], 10).eval()
        torch.onnx.export(module, (torch.from_numpy(x),), file, opset_version=13, dynamo=False)
        model = api.Model.from_onnx(file)
    srs = api.Srs.generate(18)
    opening, times = api.commit(model, x, srs, len(x)), []
    for _ in range(2):
        start = time.process_time()
        api.prove(opening, x, srs)
        times.append(time.process_time() - start)
    return min(times)


if __name__ == "__main__":
    print(cpu_seconds())
