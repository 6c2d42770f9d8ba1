import gzip
import struct
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import TensorDataset

from covey.client.data.examples import DataError, RawData
from covey.client.data.schema import fit_schema
from covey.client.data.sources import load_examples, read_data

IMAGES = np.random.default_rng(0).integers(256, size=(4, 3, 6, 8), dtype=np.uint8)
LABELS = np.array([0, 0, 1, 1], np.uint8)
SCHEMA = fit_schema(RawData(IMAGES, LABELS.astype(str), None, "pool"))


def idx(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes()


def image_folders(folder):
    for place, (image, label) in enumerate(zip(IMAGES, LABELS, strict=True)):
        (folder / str(label)).mkdir(exist_ok=True)
        Image.fromarray(image.transpose(1, 2, 0)).save(folder / str(label) / f"{place}.PNG")
    (folder / "0" / "._0.PNG").write_text("a resource fork")
    (folder / "README.txt").write_text("about")
    return folder


def idx_folder(folder):
    (folder / "train-images-idx4-ubyte.gz").write_bytes(gzip.compress(idx(IMAGES)))
    (folder / "train-labels-idx1-ubyte").write_bytes(idx(LABELS))
    return folder


def archive(folder, x=IMAGES, y=LABELS):
    np.savez(folder / "data.npz", x=x, y=y)
    return folder / "data.npz"


@pytest.mark.parametrize(
    "source",
    [
        image_folders,
        idx_folder,
        archive,
        lambda folder: archive(folder, IMAGES.transpose(0, 2, 3, 1), np.eye(2)[LABELS]),
        lambda folder: archive(folder, IMAGES.astype(float), LABELS.astype(float)[:, None]),
        lambda _: TensorDataset(torch.from_numpy(IMAGES), torch.from_numpy(LABELS)),
    ],
)
def test_every_format_gives_the_same_examples(tmp_path, source):
    examples = load_examples(source(tmp_path), SCHEMA)
    expected = (IMAGES - IMAGES.mean().round()) / IMAGES.std()
    np.testing.assert_allclose(examples.x, expected, atol=1e-6)
    assert examples.y.tolist() == LABELS.tolist()


def test_pixels_become_the_integer_networks_bytes_exactly():
    x = SCHEMA.inputs(RawData(IMAGES, None, None, "batch"))
    assert (SCHEMA.encoding().encode(x) == IMAGES).all()


def test_refuses_pixels_on_another_scale(tmp_path):
    with pytest.raises(DataError, match=r"the federation's run from .*0 to 255"):
        load_examples(archive(tmp_path, IMAGES / 255), SCHEMA)


def test_refuses_another_shape(tmp_path):
    with pytest.raises(DataError, match=r"shape \(3, 8, 6\); the model takes \(3, 6, 8\)"):
        load_examples(archive(tmp_path, IMAGES.transpose(0, 1, 3, 2)), SCHEMA)


def test_images_of_mixed_sizes_need_the_federations_shape(tmp_path):
    Image.new("L", (20, 20), 200).save(image_folders(tmp_path) / "1" / "large.jpg")
    assert load_examples(tmp_path, SCHEMA).x.shape == (5, 3, 6, 8)
    with pytest.raises(DataError, match="is 20 by 20; resize"):
        read_data(tmp_path)


def test_refuses_images_that_a_byte_would_clip(tmp_path):
    Image.fromarray(np.full((6, 8), 4000, np.uint16)).save(tmp_path / "scan.png")
    with pytest.raises(DataError, match="more than 8 bits"):
        read_data(tmp_path)


def test_never_unpickles(tmp_path):
    with pytest.raises(DataError, match="plain arrays"):
        read_data(archive(tmp_path, y=np.array([{}, {}, {}, {}])))


def test_names_the_place_of_a_missing_value(tmp_path):
    with pytest.raises(DataError, match="row 2, column 1 is nan"):
        read_data(archive(tmp_path, np.array([[1, 2], [np.nan, 4]] * 2)))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (idx(IMAGES)[:-1], "does not hold the 576 bytes"),
        (b"\0\0", "cut short"),
        (b"text, not numbers", "not an IDX file"),
        (struct.pack(">HBB2I", 0, 8, 2, 2**31, 2**31), "the limit is"),
    ],
)
def test_refuses_a_broken_idx_file(tmp_path, content, message):
    (tmp_path / "x.idx").write_bytes(content)
    with pytest.raises(DataError, match=message):
        read_data(tmp_path / "x.idx")


def test_reads_a_packed_idx_file_whose_name_is_in_capitals(tmp_path):
    (tmp_path / "X.IDX.GZ").write_bytes(gzip.compress(idx(IMAGES)))
    assert (read_data(tmp_path / "X.IDX.GZ").values == IMAGES).all()


def with_classes(labels):
    dataset = TensorDataset(torch.zeros(2, 3), torch.tensor(labels))
    dataset.classes = ["healthy", "ill"]
    return dataset


@pytest.mark.parametrize("labels", [[1, 0], [[1], [0]], [[0, 1], [1, 0]]])
def test_a_datasets_classes_name_its_labels(labels):
    assert read_data(with_classes(labels)).labels.tolist() == ["ill", "healthy"]


@pytest.mark.parametrize("label", [-1, 2])
def test_refuses_a_label_that_is_none_of_the_datasets_classes(label):
    with pytest.raises(DataError, match=f"item 1 has the label {label}"):
        read_data(with_classes([0, label]))


def test_reads_mnist(shared_data):
    raw = read_data(shared_data / "mnist" / "t10k-images-idx3-ubyte.gz")
    assert raw.values.shape == (10_000, 28, 28)
    assert raw.labels[:5].tolist() == list("72104")


def test_an_archive_needs_neither_torch_nor_pandas(tmp_path):
    code = (
        "import sys, pathlib; from covey.client.data.sources import read_data;"
        "read_data(pathlib.Path(sys.argv[1])); print({'torch', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, archive(tmp_path)]) == b"set()\n"
