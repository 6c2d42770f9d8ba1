"""Image files: damaged, claiming a great deal, or holding more than one plain picture."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from covey.client.data.examples import DataError
from covey.client.data.sources import read_data
from tests.fuzzing.harness import assert_refused, fuzz
from tests.fuzzing.mutations import of_bytes

PIXELS = np.random.default_rng(0).integers(256, size=(6, 8, 3), dtype=np.uint8)
PICTURE = Image.fromarray(PIXELS)


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def png_claiming(width, height):
    good = saved(PICTURE, "PNG")
    header = b"IHDR" + struct.pack(">II", width, height) + good[24:29]
    return good[:12] + header + zlib.crc32(header).to_bytes(4) + good[33:]


@pytest.fixture
def read(through_file):
    """Pillow goes by a file's content, whatever its suffix."""
    return through_file("image.png", lambda path: read_data(path.parent))


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM"])
def test_mutations(read, kind):
    exif = Image.Exif()
    exif[0x0112] = 6  # turned by a quarter
    fuzz(read, saved(PICTURE, kind, exif=exif), of_bytes, 80)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (png_claiming(8193, 8192), "over 67,108,864 pixels"),
        (png_claiming(1 << 30, 1 << 30), "over 67,108,864 pixels"),
        (saved(PICTURE, "PNG")[:100], "truncated"),
        (b"P5 8 six 255 ", "cannot be read"),
        (saved(PICTURE, "TIFF", save_all=True, append_images=[PICTURE]), "several images"),
        (saved(Image.new("RGBA", (8, 6)), "PNG"), "transparent pixels"),
        (saved(Image.new("P", (8, 6)), "GIF", transparency=0), "transparent pixels"),
    ],
    ids=range(7),
)
def test_refusals(read, content, cause):
    assert_refused(read, content, cause)


def test_a_folder_is_measured_before_any_image_is_unpacked(tmp_path):
    for number in range(17):
        (tmp_path / f"{number}.png").write_bytes(png_claiming(8192, 8192))
    assert_refused(read_data, tmp_path, "the limit is")


def test_an_opaque_alpha_channel_and_a_cameras_preview_are_read(read):
    assert (read(saved(PICTURE.convert("RGBA"), "PNG")).values == PIXELS.transpose(2, 0, 1)).all()
    with_preview = saved(PICTURE, "MPO", save_all=True, append_images=[PICTURE.resize((4, 3))])
    assert (read(with_preview).values == read(saved(PICTURE, "JPEG")).values).all()


def test_a_broken_link_is_not_passed_over(read, tmp_path):
    (tmp_path / "gone.png").symlink_to("nowhere")
    assert_refused(read, saved(PICTURE, "PNG"), "gone.png cannot be read")


def test_a_data_sets_splits_are_not_taken_for_classes(tmp_path):
    for split in ("train", "Test"):
        (tmp_path / split / "cat").mkdir(parents=True)
        PICTURE.save(tmp_path / split / "cat" / "1.png")
    with pytest.raises(DataError, match="'Test', 'train', which are no classes"):
        read_data(tmp_path)
    assert read_data(tmp_path / "train").labels.tolist() == ["cat"]
