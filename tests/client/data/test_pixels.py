import copy
import tracemalloc

import numpy as np
import pytest
import torch
from PIL import Image

from covey.client.data.examples import Examples, RawData
from covey.client.data.schema import fit_schema
from covey.client.data.sources import read_data
from covey.client.training.evaluate import example_losses
from covey.client.training.networks import build_network
from covey.client.training.settings import TrainingSettings
from covey.client.training.train import train


@pytest.fixture(scope="module")
def raw():
    pixels = np.random.default_rng(0).integers(256, size=(12_000, 32, 32, 3), dtype=np.uint8)
    return RawData(pixels, np.resize(["a", "b"], len(pixels)), None, "many images")


def test_many_images_are_scaled_and_trained_on_without_a_copy(raw):
    schema = fit_schema(raw.take(slice(100)))
    module = build_network("linear", schema.shape, 2, seed=0)
    tracemalloc.start()
    try:
        train(module, examples := schema.apply(raw), TrainingSettings(epochs=1))
        example_losses(module, examples)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < raw.values.nbytes / 2


def test_images_kept_as_bytes_give_the_same_inputs_and_the_same_model(raw):
    schema, rows = fit_schema(raw.take(slice(100))), np.arange(0, len(raw), 60)
    kept = schema.apply(raw).take(rows)
    floats = Examples(schema.inputs(raw.take(rows)), kept.y)
    assert np.array_equal(kept.x, floats.x)
    assert [row.tobytes() for row in kept.inputs] == [row.tobytes() for row in floats.x]
    one = build_network("mlp", schema.shape, 2, seed=0)
    train(other := copy.deepcopy(one), floats, TrainingSettings())
    train(one, kept, TrainingSettings())
    assert all(map(torch.equal, one.parameters(), other.parameters()))


def test_one_colour_image_after_grey_ones_makes_all_of_them_colour(tmp_path):
    Image.new("L", (3, 2), 7).save(tmp_path / "a.png")
    Image.new("RGB", (3, 2), (1, 2, 3)).save(tmp_path / "b.png")
    Image.new("L", (3, 2), 9).save(tmp_path / "c.png")
    assert read_data(tmp_path).values[:, :, 1, 2].tolist() == [[7, 7, 7], [1, 2, 3], [9, 9, 9]]
