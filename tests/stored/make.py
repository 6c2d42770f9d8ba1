"""Makes a set-up, a model with every kind of plain layer, its opening and a proof."""

import numpy as np

from covey.client import api
from covey.prover.kzg.ceremony import Ceremony
from covey.prover.kzg.srs_file import save_ceremony
from tests.client.importers.onnx_files import node, reference, write

# Every kind of layer, so that each one's stored form is held.
NODES = [
    node("Conv", "x kernel shift", "a", pads=[1, 1, 0, 0]),
    node("Tanh", "a", "b"),
    node("Add", "a b", "c"),
    node("MaxPool", "c", "d", kernel_shape=[2, 2], strides=[2, 2]),
    node("AveragePool", "d", "e", kernel_shape=[1, 2]),
    node("Flatten", "e", "f"),
    node("Gemm", "f weights", "y", transB=1),
]
SHAPES = {"kernel": (2, 1, 2, 2), "shift": (2,), "weights": (3, 4)}


def make(folder, power):
    folder.mkdir(parents=True)
    rng, ceremony = np.random.default_rng(3), Ceremony.begin(power)
    tensors = {name: rng.normal(size=shape).astype(np.float32) for name, shape in SHAPES.items()}
    x = rng.normal(size=(4, 1, 4, 4)).astype(np.float32)
    model = write(folder / "model.onnx", NODES, [1, 1, 4, 4], **tensors)
    np.savez(folder / "data.npz", x=x, y=reference(model, x).argmax(axis=1))
    save_ceremony(ceremony, folder / "setup.srs")
    opening = api.commit(api.Model.from_onnx(model), x, ceremony.srs, len(x))
    opening.save(folder / "model.opening")
    api.prove(opening, x, ceremony.srs).save(folder / "data.proof")
    (folder / "commitment.txt").write_text(f"{opening.commitment}\n")
