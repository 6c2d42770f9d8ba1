from datetime import date, timedelta

import numpy as np
import pytest
from sklearn import datasets

from covey.client.data.examples import DataError, RawData
from covey.client.data.identifiers import refuse_identifiers
from covey.client.data.sources import read_data
from covey.client.project.data import organizer_pool
from covey.client.project.scaffold import write_project

RNG = np.random.default_rng(0)
ROWS = 120
DOSES = RNG.integers(1, 40, ROWS)
BIRTHS = [date(1940, 1, 1) + timedelta(int(days)) for days in RNG.integers(20_000, size=ROWS)]


def with_luhn_digit(number):
    digits = [int(digit) for digit in reversed(str(number))]
    total = sum(sum(divmod(2 * digit, 10)) for digit in digits[::2]) + sum(digits[1::2])
    return 10 * number + -total % 10


def nhs_numbers():
    for number in RNG.integers(4 * 10**8, 5 * 10**8, 2 * ROWS):
        total = sum(int(digit) * (10 - place) for place, digit in enumerate(str(number)))
        if -total % 11 < 10:
            yield 10 * number + -total % 11


@pytest.mark.parametrize(
    "name",
    [
        *("patient number", "PATIENTNUMBER", "Patient #", "N° patient", "Patientennummer"),
        *("NHS No", "nhsNumber", "card_number", "Pt. No.", "medical record number", "ID_2"),
        *("dob", "D.O.B.", "Date of Birth", "birth_date", "Post Code", "home phone"),
    ],
)
def test_refuses_by_name(table_of, name):
    with pytest.raises(DataError, match=r"looks like an identifier \(by its name\)"):
        read_data(table_of({name: DOSES}), label="y")


@pytest.mark.parametrize(
    ("values", "sign"),
    [
        (range(1, 11), "running numbers"),
        (RNG.permutation(ROWS) + 500, "running numbers"),
        (RNG.choice(4 * ROWS, ROWS, replace=False), "running numbers"),
        ([day.strftime("%Y%m%d") for day in BIRTHS], "dates"),
        ([day.strftime("%d%m%Y") for day in BIRTHS], "dates"),
        ([day.toordinal() % 20_000 * 86_400 + 86_400_000 for day in BIRTHS], "dates"),
        ([with_luhn_digit(n) for n in RNG.integers(10**13, 10**14, ROWS)], "check digit"),
        (list(nhs_numbers()), "check digit"),
        (RNG.integers(4 * 10**15, 6 * 10**15, ROWS), "of one width"),
        ([f"0{n}" for n in RNG.integers(7 * 10**9, 8 * 10**9, ROWS)], "of one width"),
        (RNG.integers(10**5, 10**6, ROWS // 3).repeat(3), "of one width"),
        (RNG.integers(60_601, 60_661, ROWS), "of one width"),
        (RNG.choice(9000, ROWS, replace=False) + 1000, "of one width"),
    ],
    ids=range(13),
)
def test_refuses_by_values(table_of, values, sign):
    with pytest.raises(DataError, match=f"'v' looks like an identifier .*{sign}"):
        read_data(table_of({"v": values}), label="y")


def test_measurements_pass(table_of):
    columns = {
        "number of children": RNG.poisson(2, ROWS),
        "age_at_index": RNG.integers(18, 90, ROWS),
        "birth weight": RNG.normal(3300, 500, ROWS).round(),
        "lipid": RNG.lognormal(10.7, 0.6, ROWS).round(),
        "covid": RNG.normal(260_000, 60_000, ROWS).round(),
        "phone calls": RNG.integers(150, 450, ROWS) * 1000,
        "income": RNG.integers(20_000, 99_999, ROWS),
        "insurance_no": RNG.integers(2, size=ROWS),
    }
    assert read_data(table_of(columns), label="y").features == tuple(columns)


@pytest.mark.parametrize("name", ["breast_cancer", "diabetes", "digits", "iris", "wine"])
def test_scikit_learns_tables_pass(table_of, name):
    table = getattr(datasets, f"load_{name}")()
    columns = dict(zip(table.feature_names, table.data[:300].T, strict=True))
    assert read_data(table_of(columns), label="y").features == tuple(columns)


def test_an_identifier_in_text_is_not_asked_for_as_a_number(table_of):
    with pytest.raises(DataError, match="row 4: column 'MRN' looks like an identifier"):
        read_data(table_of({"MRN": [17, 402, "B-7"]}), label="y")


def pool_of(folder, path, **data):
    settings = {"data": data, "organizer": {"pool": str(path), "publishable": str(path)}}
    return organizer_pool(write_project(folder / "project", settings, ""))


@pytest.mark.parametrize(
    ("key", "features"), [("ignore", ("dose",)), ("not_identifiers", ("Day", "dose"))]
)
def test_the_organizer_says_what_a_refused_column_is(tmp_path, table_of, key, features):
    path = table_of({"Day": range(ROWS), "dose": DOSES})
    assert pool_of(tmp_path, path, label="y", **{key: ["day"]}).features == features


@pytest.mark.parametrize("key", ["ignore", "not_identifiers", "as_recorded", "label"])
def test_a_name_that_is_no_column_is_refused_with_the_nearest(tmp_path, table_of, key):
    path = table_of({"ward": DOSES, "salary band": DOSES})
    data = {"label": "y", key: "salery band" if key == "label" else ["salery band"]}
    with pytest.raises(DataError, match=r"no column 'salery band' \(did you mean 'salary band'"):
        pool_of(tmp_path, path, **data)


@pytest.mark.parametrize(
    ("data", "message"),
    [({}, "'column 2' looks like an identifier"), ({"ignore": ["id"]}, "'id' cannot be left out")],
)
def test_a_pool_of_arrays_is_guarded_too(tmp_path, data, message):
    np.savez(tmp_path / "pool.npz", x=np.c_[DOSES, np.arange(ROWS)], y=DOSES % 2)
    with pytest.raises(DataError, match=message):
        pool_of(tmp_path, tmp_path / "pool.npz", **data)


@pytest.mark.parametrize("rows", [12, 25, 60])
def test_unrounded_incomes_nearly_always_pass_under_any_name(rows):
    rng = np.random.default_rng(rows)
    refused = 0
    for spread in np.linspace(0.25, 0.6, 200):
        incomes = rng.lognormal(10.7, spread, (rows, 1)).round()
        try:
            refuse_identifiers(RawData(incomes, None, None, "the pool"))
        except DataError:
            refused += 1
    assert refused <= 4
