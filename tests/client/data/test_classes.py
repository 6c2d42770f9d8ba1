"""One class however it is spelled, and the schema's JSON."""

import numpy as np
import pytest
from PIL import Image

from covey.client.data.examples import DataError
from covey.client.data.schema import Schema, fit_schema
from covey.client.data.sources import load_examples, read_data

SPELLINGS = ["Café", "café", "CAFE\u0301", " café", "1", "1.0", "\uff11", "+1", "1.000e+00"]
WITHOUT_VERSION = (
    '{"classes":["Cat","cat","dog"],"features":null,"shape":[1],'
    '"offset":[1.0],"scale":[2.0],"low":[-3.0],"high":[3.0]}'
)


def as_array(folder, labels):
    np.savez(folder / "data.npz", x=np.arange(len(labels))[:, None], y=labels)
    return folder / "data.npz"


def as_table(folder, labels):
    (folder / "data.csv").write_text("a,y\n" + "".join(f"1,{label}\n" for label in labels))
    return folder / "data.csv"


def as_folders(folder, labels):
    for label in labels:
        (folder / label).mkdir(exist_ok=True)
        Image.new("L", (1, 1)).save(folder / label / f"{len(list(folder.rglob('*')))}.png")
    return folder


@pytest.mark.parametrize("save", [as_array, as_table, as_folders])
def test_spellings_are_one_class(tmp_path, save):
    raw = read_data(save(tmp_path, [*SPELLINGS, "café", "1"]), label="y")
    assert sorted(raw.labels.tolist()) == ["1"] * 6 + ["café"] * 5
    assert fit_schema(raw).classes == ("1", "café")


def test_a_site_may_spell_the_schemas_classes_otherwise(tmp_path):
    pool = read_data(as_array(tmp_path, ["CAFÉ", "1", "1"]))
    schema = fit_schema(pool, ["CAFÉ", "1.0", "café"])
    assert load_examples(as_array(tmp_path, SPELLINGS), schema).y.tolist() == [0] * 4 + [1] * 5


def test_an_unknown_class_is_refused_with_the_nearest(tmp_path):
    pool = read_data(as_array(tmp_path, ["benign", "malignant"]))
    with pytest.raises(DataError, match=r"'malignant' \(did you mean 'malignent'"):
        fit_schema(pool, ["benign", "malignent"]).apply(pool)


def test_a_schema_without_a_version_keeps_its_meaning(tmp_path):
    schema = Schema.model_validate_json(WITHOUT_VERSION)
    examples = load_examples(as_array(tmp_path, ["cat", "Cat", "cat", "DOG"]), schema)
    assert (schema.version, examples.y.tolist()) == (1, [1, 0, 1, 2])
    assert examples.x.ravel().tolist() == [-0.5, 0, 0.5, 1]
    assert schema.model_dump_json(exclude_defaults=True) == WITHOUT_VERSION
    assert (schema.task.kind, schema.task.size) == ("class", 3)


def test_a_later_version_is_refused():
    with pytest.raises(ValueError, match="reads schemas up to version 2"):
        Schema.model_validate_json('{"version":3,' + WITHOUT_VERSION[1:])
