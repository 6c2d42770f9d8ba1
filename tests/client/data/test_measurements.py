"""Units, codes for "missing" and wild values."""

import csv

import numpy as np
import pytest

from covey.client.data.examples import DataError, RawData
from covey.client.data.schema import fit_schema
from covey.client.data.sources import load_examples, read_data
from covey.client.project.config import DataSettings
from covey.client.project.data import read_source
from covey.prover.network.outliers import without_wild_values

ROWS = 200


def patients(seed):
    rng = np.random.default_rng(seed)
    columns = {
        "age": rng.normal(54, 9, ROWS).round(),
        "weight": rng.normal(75, 14, ROWS),
        "temperature": rng.normal(37, 0.6, ROWS),
        "glucose": rng.normal(105, 30, ROWS),
        "income": rng.lognormal(10.5, 0.9, ROWS),
        "dose": rng.lognormal(3, 0.5, ROWS) * (rng.random(ROWS) < 0.25),
        "change": rng.normal(0, 2, ROWS),
        "smoker": rng.random(ROWS) // 0.9,
    }
    return {name: values.round(2) for name, values in columns.items()}


def raw_of(values, features=None):
    return RawData(values, (np.arange(len(values)) % 2).astype(str), features, "data")


@pytest.fixture
def schema(table_of):
    return fit_schema(read_data(table_of(patients(0), "pool.csv"), label="y"))


@pytest.mark.parametrize(
    ("name", "factor", "shift"),
    [
        ("age", 12, 0),
        ("weight", 2.2, 0),
        ("weight", 1 / 2.2, 0),
        ("temperature", 1.8, 32),
        ("temperature", 1, 273.15),
        *((name, 18.0**way, 0) for name in ("glucose", "income", "change") for way in (1, -1)),
        ("dose", 1000, 0),
        ("dose", 0.001, 0),
    ],
)
def test_refuses_a_column_in_other_units(table_of, schema, name, factor, shift):
    site = patients(1)
    path = table_of(site | {name: site[name] * factor + shift})
    with pytest.raises(DataError, match=f"column '{name}' seems to be in other units"):
        read_source(DataSettings(label="y"), path, schema=schema)
    assert len(load_examples(path, schema, label="y", as_recorded=[name.title()])) == ROWS


@pytest.mark.parametrize(
    "population",
    [
        lambda site: {"age": site["age"] % 15, "weight": site["weight"] - 40},
        lambda site: {"age": site["age"] % 15 + 80},
        lambda site: {"glucose": site["glucose"] * 1.6, "temperature": site["temperature"] + 2},
        lambda site: {"income": site["income"] / 3},
        lambda site: {"income": site["income"] * 3},
        lambda site: {"dose": np.resize(site["dose"][site["dose"] > 0], ROWS)},
        lambda site: {"dose": 0 * site["dose"], "smoker": np.ones(ROWS)},
    ],
)
def test_another_population_passes(table_of, schema, population):
    site = patients(1)
    assert len(load_examples(table_of(site | population(site)), schema, label="y")) == ROWS


def test_says_when_much_of_a_column_is_clipped(table_of, schema, caplog):
    load_examples(table_of(patients(1) | {"age": np.arange(ROWS) % 15}), schema, label="y")
    assert "column 'age' has 100% of its values outside" in caplog.text


@pytest.mark.parametrize("folder", ["heart", "brca"])
def test_real_sites_pass_under_each_others_schemas(shared_data, folder):
    sites = []
    for path in sorted((shared_data / folder).glob("*.csv")):
        names, *rows = csv.reader(path.read_text().splitlines())
        numbers = np.genfromtxt([",".join(row) for row in rows], delimiter=",")
        places = [0, 3, 7, 9] if folder == "heart" else list(range(len(names)))
        values = numbers[:, places]
        complete = values[~np.isnan(values).any(axis=1)]
        sites.append(raw_of(complete, tuple(names[place] for place in places)))
    for pool in sites:
        schema = fit_schema(pool)
        for site in sites:
            schema.check(site)
    with pytest.raises(DataError, match=r"column 'age.*other units"):
        schema.check(raw_of(site.values * 12, site.features))


def test_refuses_flat_pixels_on_another_scale():
    pixels = np.random.default_rng(0).integers(256, size=(20, 16), dtype=np.uint8)
    with pytest.raises(DataError, match="the federation's run from"):
        fit_schema(raw_of(pixels)).check(raw_of(pixels / 255))


@pytest.mark.parametrize(
    ("name", "code", "count"),
    [
        ("age", -999, 1),
        ("age", 999, 80),
        ("income", -99, 1),
        ("change", -9999, 3),
        ("temperature", 999.9, 1),
        ("smoker", 99, 4),
    ],
)
def test_refuses_a_code_for_missing_in_a_pool_and_at_a_site(table_of, schema, name, code, count):
    site = patients(1)
    site[name][6 : 6 + count] = code
    path, message = table_of(site), f"'{name}' holds {code}, .* in {count} of 200 .* example 7"
    for known in (None, schema):
        with pytest.raises(DataError, match=message):
            read_source(DataSettings(label="y"), path, schema=known)
        cleared = DataSettings(label="y", as_recorded=(name,))
        assert code in read_source(cleared, path, schema=known).values


@pytest.mark.parametrize(("name", "value"), [("age", 99), ("income", 9999), ("change", -9)])
def test_a_measurement_may_equal_a_code(table_of, schema, name, value):
    site = patients(1)
    site[name][6] = value
    assert len(load_examples(table_of(site), schema, label="y")) == ROWS


@pytest.mark.parametrize("wild", [[-999], [1e7], [-999, 4321], [500, 9000, 80_000]])
@pytest.mark.parametrize("shape", [(ROWS, 3), (ROWS, 1, 3, 3)])
def test_wild_values_take_no_levels_from_the_others(wild, shape):
    values = np.random.default_rng(0).normal(1, 0.2, shape)
    values.reshape(ROWS, -1)[: len(wild), 0] = wild
    schema = fit_schema(raw_of(values))
    levels = schema.encoding().encode(schema.inputs(raw_of(values))).reshape(ROWS, -1)
    assert len(np.unique(levels[:, 0])) > 80


def test_rare_and_skewed_values_are_not_wild():
    values = np.zeros((ROWS, 3))
    values[0, 0], values[:3, 1] = 1, [2, 90, 200]
    values[:, 2] = np.random.default_rng(0).lognormal(0, 1.5, ROWS)
    assert (without_wild_values(values) == values).all()
