import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from covey.client.data.examples import DataError
from covey.client.data.sources import read_data

DEEP = np.random.default_rng(0).integers(1 << 16, size=(6, 8, 3), dtype=np.uint16)


def deep_png(pixels):
    """Pillow writes no colour PNG of 16 bits."""
    height, width, channels = pixels.shape
    header = struct.pack(">IIBBBBB", width, height, 16, {1: 0, 3: 2}[channels], 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"]
    framed = ((len(each) - 4).to_bytes(4) + each + zlib.crc32(each).to_bytes(4) for each in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def save(path, shade):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("L", (1, 1), shade).save(path, "PNG")


@pytest.mark.parametrize("channels", [1, 3])
def test_reads_sixteen_bits_unless_the_picture_would_be_lost(tmp_path, channels):
    pixels = DEEP[..., :channels]
    (tmp_path / "scan.png").write_bytes(deep_png(pixels))
    np.testing.assert_allclose(read_data(tmp_path).values[0], pixels.T.mT / 257, atol=1)
    (tmp_path / "scan.png").write_bytes(deep_png(pixels >> 4))
    with pytest.raises(DataError, match="only 16 levels would be left"):
        read_data(tmp_path)


def test_reads_images_whatever_their_suffix(tmp_path):
    for shade, name in enumerate(["a", "b.1.2.840", "c.png", "d.txt"]):
        save(tmp_path / "cat" / name, shade)
    assert read_data(tmp_path).values.ravel().tolist() == [0, 1, 2, 3]


def test_follows_links_but_no_loop(tmp_path, caplog):
    root = tmp_path / "data"
    for shade, name in enumerate(["data/cat/0.png", "more/1.png", "dogs/deep/2.png"]):
        save(tmp_path / name, shade)
    (root / "cat" / "more").symlink_to(tmp_path / "more")
    (root / "dog").symlink_to(tmp_path / "dogs")
    (tmp_path / "more" / "back").symlink_to(root)
    (root / "cat" / "up").symlink_to(tmp_path)
    raw = read_data(root)
    assert (raw.values.ravel().tolist(), raw.labels.tolist()) == ([0, 1, 2], ["cat", "cat", "dog"])
    assert "'cat/more/back', 'cat/up'" in caplog.text


def test_refuses_a_folder_that_is_reached_twice(tmp_path):
    save(tmp_path / "cat" / "0.png", 0)
    (tmp_path / "dog").symlink_to("cat")
    with pytest.raises(DataError, match="are one folder"):
        read_data(tmp_path)


def test_names_what_it_leaves_out(tmp_path, caplog):
    save(tmp_path / "cat" / "0.png", 0)
    save(tmp_path / "cat" / ".1.png", 0)
    (tmp_path / "cat" / "IM0001").write_bytes(bytes(128) + b"DICM")
    (tmp_path / "dog").mkdir()
    assert len(read_data(tmp_path)) == 1
    assert "'cat/.1.png', 'cat/IM0001', 'dog'" in caplog.text
