import sqlite3
from contextlib import closing, contextmanager

import numpy as np
import pytest
from PIL import Image

from covey.client.data.encoded import EncoderPin
from covey.client.data.examples import DataError
from covey.client.encoders.encoder import Encoder, EncoderError
from covey.client.encoders.features import features_of
from covey.client.encoders.inputs import EncoderInputs, trial_inputs

DIGEST = "0" * 64
TEXTS = [f"note {number} " + "a" * (number % 7) for number in range(100)]


def counts(texts):
    return np.array([[len(text), text.count("a"), text.count("1")] for text in texts], np.float32)


class Recorded:
    def __init__(self, function=counts, fails_after=None):
        self.function, self.fails_after, self.batches, self.loads = function, fails_after, [], 0

    @contextmanager
    def load(self):
        self.loads += 1
        yield self.encode

    def encode(self, texts):
        if (texts := list(texts)) != trial_inputs("text"):
            if len(self.batches) == self.fails_after:
                raise KeyboardInterrupt
            self.batches.append(texts)
        return self.function(texts)

    def run(self, texts, cache=None, pin=None):
        encoder = Encoder("counts", DIGEST, self.load, "text")
        return features_of(encoder, EncoderInputs.of_texts(texts), cache, pin)

    @property
    def seen(self):
        return sorted(text for batch in self.batches for text in batch)


def test_encodes_each_different_example_once_and_keeps_the_order(tmp_path):
    texts, first = [text.strip() for text in TEXTS], Recorded()
    assert np.array_equal(first.run(texts * 2, tmp_path)[0], counts(texts * 2))
    assert first.seen == sorted(texts)
    assert [*map(len, first.batches)] == [32, 32, 32, 4]

    again, grown = Recorded(), Recorded()
    assert np.array_equal(again.run(texts[::-1], tmp_path)[0], counts(texts[::-1]))
    assert again.loads == 0
    grown.run([*texts, "new"], tmp_path)
    assert grown.seen == ["new"]


def test_goes_on_after_an_interruption(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        Recorded(fails_after=2).run(TEXTS, tmp_path)
    (second := Recorded()).run(TEXTS, tmp_path)
    assert len(second.seen) == len(TEXTS) - 64


def test_the_cache_is_private_and_holds_no_text(tmp_path):
    (folder := tmp_path / "features").mkdir(0o755)
    Recorded().run(TEXTS, folder)
    assert all(path.stat().st_mode & 0o077 == 0 for path in [folder, *folder.iterdir()])
    assert not any(b"note" in path.read_bytes() for path in folder.iterdir())


def test_damage_to_the_cache_never_reaches_the_features(tmp_path):
    expected, _ = Recorded().run(TEXTS, tmp_path)
    (path,) = tmp_path.glob("*.sqlite")
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE features SET row = zeroblob(12) WHERE rowid = 9")
    assert np.array_equal((again := Recorded()).run(TEXTS, tmp_path)[0], expected)
    assert len(again.seen) == 1
    path.write_bytes(b"damaged" * 100)
    with pytest.raises(EncoderError, match="If it is damaged, delete it"):
        Recorded().run(TEXTS, tmp_path)


def test_never_mixes_the_features_of_libraries_that_compute_otherwise(tmp_path):
    Recorded().run(["a1"], tmp_path)
    features, _ = Recorded(lambda texts: 2 * counts(texts)).run(["a1", "b"], tmp_path)
    assert features.tolist() == [[4, 2, 2], [2, 0, 0]]


def test_holds_an_encoder_to_the_pin_even_with_a_full_cache(tmp_path):
    pin = EncoderPin(name="counts", digest=DIGEST, behaviour=Recorded().run(TEXTS)[1])
    Recorded(lambda texts: 1.001 * counts(texts)).run(TEXTS, pin=pin)
    with pytest.raises(EncoderError, match="the weights or the preprocessing differ"):
        Recorded().run(TEXTS, pin=pin.model_copy(update={"digest": "1" * 64}))
    (other := Recorded(lambda texts: counts(texts)[:, ::-1].copy())).run(TEXTS, tmp_path)
    with pytest.raises(EncoderError, match="gives other features here"):
        other.run(TEXTS, tmp_path, pin)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda texts: counts(texts)[:1], "one row for each input"),
        (lambda texts: counts(texts)[:, :, None], "one row for each input"),
        (lambda texts: counts(texts) * np.nan, "NaN"),
        (lambda texts: np.ones((len(texts), len(texts))), "rows of different lengths"),
        (lambda texts: texts.shape, "failed: AttributeError"),
    ],
)
def test_refuses_outputs_that_are_no_features(function, message):
    with pytest.raises(EncoderError, match=message):
        Recorded(function).run(TEXTS)


def test_a_text_is_the_same_whichever_system_saved_it():
    assert len(set(EncoderInputs.of_texts(["caf\xe9\nnoir", " cafe\u0301\r\nnoir "]).keys)) == 1


def test_files_and_arrays_give_the_same_rgb_images(tmp_path):
    grey = np.random.default_rng(0).integers(256, size=(1, 9, 12), dtype=np.uint8)
    Image.fromarray(grey[0]).save(path := tmp_path / "grey.png")
    coloured = np.repeat(grey[..., None], 3, axis=3)
    for inputs in (
        EncoderInputs.of_files([str(path)]),
        EncoderInputs.of_pixels(grey, "grey"),
        EncoderInputs.of_pixels(coloured, "channels last"),
        EncoderInputs.of_pixels(coloured.transpose(0, 3, 1, 2), "channels first"),
    ):
        assert np.array_equal(inputs.open(0), coloured[0])
    with pytest.raises(DataError, match="takes grey or RGB images of uint8"):
        EncoderInputs.of_pixels(grey / 255, "floats")
