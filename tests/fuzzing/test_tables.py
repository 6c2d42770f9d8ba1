"""Mutations of a table with every kind of column, and of the files that describe one."""

import io
import json
from functools import partial

import numpy as np
import onnx
import pytest

from covey.client import api
from covey.client.base.settings import parse_section
from covey.client.data.schema import Schema, fit_schema
from covey.client.data.sources import load_examples, read_data
from covey.client.data.summary import Summary, summarise
from covey.client.exports.predicting import COLUMNS_KEY
from covey.client.standalone.model import EXPORT_VERSION_KEY, SCHEMA_KEY
from tests.client.data.test_mixed_tables import visits
from tests.client.data.test_summaries import founded
from tests.client.importers.onnx_files import node, write
from tests.fuzzing import mutations
from tests.fuzzing.harness import assert_refused, fuzz
from tests.fuzzing.mutations import either, of_bytes, of_json

TABLE = visits()[:40]
CSV = TABLE.to_csv(index=False).encode()
OF_TEXT = either(
    of_bytes,
    partial(mutations.of_cells, odd=mutations.ODD_CELLS + mutations.ODD_DATES),
    mutations.of_column,
    mutations.of_rows,
)


@pytest.fixture(scope="module")
def schema():
    return fit_schema(read_data(TABLE, label="y"))


def read_as_pool(path, **labels):
    """All that is done with an organizer's table, or with one that a site describes."""
    raw = read_data(path, **labels or {"label": "y"})
    assert np.isfinite(fit_schema(raw).apply(raw).x).all()
    Summary.model_validate_json(summarise(raw).text())


@pytest.mark.parametrize(
    "labels",
    [{"label": "y"}, {"label": "age", "task": "number"}, {"label": "y", "time": "age"}],
    ids=["class", "number", "survival"],
)
def test_a_pool(through_file, labels):
    good = CSV.replace(b"well", b"0").replace(b"ill", b"1")
    fuzz(through_file("pool.csv", partial(read_as_pool, **labels)), good, OF_TEXT, 10)


def test_a_sites_table(through_file, schema):
    def read(path):
        assert np.isfinite(load_examples(path, schema, label="y").x).all()

    fuzz(through_file("site.csv", read), CSV, OF_TEXT, 20)


def test_a_whole_number_past_all_floats(through_file):
    assert_refused(
        through_file("pool.csv", read_as_pool), b"x,y\n" + b"9" * 400 + b",a", "too large"
    )


def test_workbooks(through_file):
    TABLE.to_excel(file := io.BytesIO(), index=False)
    of_member = partial(mutations.of_zip_member, mutation=either(of_bytes, mutations.of_xml))
    of_sheet = partial(mutations.of_zip_member, mutation=mutations.of_xml, named="sheet1")
    mutate = either(of_bytes, mutations.of_zip_directory, of_member, of_sheet)
    fuzz(through_file("pool.xlsx", read_as_pool), file.getvalue(), mutate, 15)


def test_parquet(through_file):
    good = TABLE.to_parquet(compression=None)
    footer = len(good) - 8 - int.from_bytes(good[-8:-4], "little")

    def of_a_byte(rng, data):
        """No byte moves, since the footer holds offsets."""
        at = rng.choice([rng.randrange(len(data)), footer + rng.randrange(800)])
        return data[:at] + rng.randbytes(1) + data[at + 1 :]

    mutate = either(of_bytes, of_a_byte, of_a_byte)
    fuzz(through_file("pool.parquet", read_as_pool), good, mutate, 15)


def test_summaries(through_file, tmp_path_factory):
    """A site writes it, and the organizer builds the schema from it."""
    good = summarise(read_data(visits(), label="y"))

    def read(path):
        other = Summary.load(path)
        founded(tmp_path_factory.mktemp("project"), [good, other])

    fuzz(through_file("site.json", read), good.text().encode(), of_json, 15)


def test_schemas(schema):
    raw = read_data(TABLE, label="y")

    def read(data):
        changed = parse_section(Schema, json.loads(data), "federation.json")
        changed.check(raw)
        assert np.isfinite(changed.apply(raw).x).all()
        changed.centred_encoding()

    fuzz(read, schema.model_dump_json().encode(), of_json, 60)


def test_a_scale_whose_square_is_past_all_floats(schema):
    wide = schema.model_copy(update={"scale": (1e308, *schema.scale[1:])})
    with np.errstate(over="ignore"):
        assert load_examples(TABLE, wide, label="y").x[:, 0].tolist() == [0] * len(TABLE)


def test_an_exports_metadata(schema, tmp_path):
    nodes = [node("MatMul", "x w", "y"), node("ArgMax", "y", "class", axis=1, keepdims=0)]
    weights = np.ones((*schema.shape, 2), np.float32)
    model = onnx.load(write(path := tmp_path / "model.onnx", nodes, ["n", len(weights)], w=weights))
    model.graph.output.add(name="class")
    columns = {"age": {"missing": ["-99"]}, "seen on": {"format": "%Y-%m-%d"}}
    good = {SCHEMA_KEY: schema.model_dump(mode="json"), COLUMNS_KEY: columns, EXPORT_VERSION_KEY: 2}
    (tmp_path / "rows.csv").write_bytes(CSV)

    def read(data):
        entries = found.items() if isinstance(found := json.loads(data), dict) else ()
        onnx.helper.set_model_props(model, {key: json.dumps(value) for key, value in entries})
        onnx.save(model, path)
        api.predict(path, tmp_path / "rows.csv").columns()

    fuzz(read, json.dumps(good).encode(), of_json, 20)
