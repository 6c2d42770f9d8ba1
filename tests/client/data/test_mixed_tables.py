"""Categories, dates, gaps and skewed columns, in each format."""

from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from covey.client.data.dealing import joined
from covey.client.data.dictionary import ColumnSettings
from covey.client.data.examples import DataError
from covey.client.data.labels import Labelling
from covey.client.data.schema import Schema, fit_schema
from covey.client.data.sources import load_examples, load_inputs, read_data
from covey.client.data.tables import read_text
from covey.client.project.config import DataSettings
from covey.client.project.data import read_source

ROWS = 120


def visits(seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": rng.integers(20, 90, ROWS),
            "ward": rng.choice(["North wing", "day care", "ICU"], ROWS),
            "smoker": rng.choice(["yes", "no"], ROWS),
            "seen on": [date(2021, 1, 1) + timedelta(int(n)) for n in rng.integers(900, size=ROWS)],
            "ferritin": rng.lognormal(1, 2, ROWS).round(3),
            "y": rng.choice(["ill", "well"], ROWS),
        }
    )
    for start, name in enumerate(["ward", "smoker", "seen on", "ferritin"]):
        table.loc[start::7, name] = None
    return table


@pytest.fixture
def save(tmp_path):
    def write(table, suffix="csv", **options):
        path = tmp_path / f"table.{suffix}"
        writer = {"parquet": table.to_parquet, "xlsx": table.to_excel}.get(suffix, table.to_csv)
        writer(path, **options)
        return path

    return write


@pytest.fixture(scope="module")
def schema():
    return Schema.model_validate_json(fit_schema(read_data(visits(), label="y")).model_dump_json())


def test_each_kind_gives_its_inputs(schema):
    assert list(schema.kinds.values()) == ["number", "category", "yes/no", "date", "number"]
    row = {"age": 50, "ward": "icu", "smoker": None, "seen on": "2022-03-01", "ferritin": None}
    (x,) = load_inputs(pd.DataFrame([row]), schema)
    values = dict(zip(schema.input_names, x * np.array(schema.scale) + schema.offset, strict=True))
    expected = {
        "age": 50,
        "ward = day care": 0,
        "ward = ICU": 1,
        "ward = North wing": 0,
        "ward is missing": 0,
        "smoker": (visits()["smoker"].dropna() == "yes").mean(),
        "smoker is missing": 1,
        "seen on": (date(2022, 3, 1) - date(1970, 1, 1)).days,
        "seen on is missing": 0,
        "ferritin": schema.offset[-2],
        "ferritin is missing": 1,
    }
    assert values == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("suffix", "spelling", "options"),
    [
        ("csv", "%Y-%m-%d", {}),
        ("csv", "%d.%m.%Y", {"sep": ";", "decimal": ",", "na_rep": "NA"}),
        ("csv", "%m/%d/%Y 11:30 PM", {"na_rep": "?", "index": False}),
        ("tsv", "%A, %B %d, %Y", {"sep": "\t"}),
        ("csv", "%Y%m%d", {}),
        ("parquet", None, {}),
        ("parquet", "%Y-%m-%dT23:30:00-05:00", {"index": True}),
        ("xlsx", None, {"startrow": 2}),
        ("xlsx", "%d-%b-%Y", {"index": False}),
    ],
)
def test_every_format_and_spelling_gives_the_same_inputs(schema, save, suffix, spelling, options):
    table = visits()
    table["ward"] = table["ward"].where(table.index % 2 == 0, table["ward"].str.upper())
    table["smoker"] = table["smoker"].map({"yes": True, "no": False})
    if spelling:
        table["seen on"] = pd.to_datetime(table["seen on"]).dt.strftime(spelling)
    path = save(table.iloc[:, ::-1].rename(columns={"seen on": "Seen_On"}), suffix, **options)
    expected = load_examples(visits(), schema)
    assert np.array_equal(load_examples(path, schema).x, expected.x)
    assert np.array_equal(load_examples(path, schema).y, expected.y)
    if spelling != "%Y%m%d":  # which is a number unless a schema or a setting says otherwise
        features = schema.features
        own = fit_schema(read_data(path, label="y", features=features))
        assert np.array_equal(load_inputs(path, own), expected.x)


@pytest.mark.parametrize(
    ("days", "message", "date_format", "first"),
    [
        (
            ["03/04/2024", "05/06/2024"],
            "row 2.*'03/04/2024' is ambiguous",
            "%d/%m/%Y",
            "2024-04-03",
        ),
        (["13/04/24", "05/06/24"], "row 2.*its year is ambiguous", "%d/%m/%y", "2024-04-13"),
        (["13/04/2024", "04/13/2024"], "row 2.* is ambiguous", None, None),
        (["2024-02-03", "2024-02-30"], "row 3.*'2024-02-30' is no date", None, None),
    ],
)
def test_a_date_in_doubt_is_refused_until_it_has_a_format(
    table_of, days, message, date_format, first
):
    path = table_of({"seen": days})
    with pytest.raises(DataError, match=message):
        read_data(path, label="y")
    if date_format:
        raw = read_data(path, label="y", columns={"Seen": ColumnSettings(format=date_format)})
        assert raw.cells(0)[0].isoformat() == first


def test_typed_numbers_are_never_ambiguous(save):
    table = pd.DataFrame({"a": [1.234, 950], "b": [Decimal("1.250"), None], "y": [1, 2]})
    for source in table, save(table, "parquet"), save(table.astype({"b": float}), "xlsx"):
        raw = read_data(source, label="y")
        assert (raw.cells(0), raw.cells(1)) == ([1.234, 950], [1.25, None])
        assert raw.labels.tolist() == ["1", "2"]


def test_a_workbook_is_read_from_the_sheet_with_the_label(tmp_path):
    def save(**sheets):
        with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
            for name, table in sheets.items():
                table.to_excel(book, sheet_name=name)
        return tmp_path / "book.xlsx"

    notes = pd.DataFrame({"about": ["an export"]})
    assert len(read_data(save(notes=notes, data=visits()), label="y")) == ROWS
    with pytest.raises(DataError, match="could be on the sheets 'old', 'new'"):
        read_data(save(old=visits(), new=visits()), label="y")


@pytest.mark.parametrize("name", ["data.xlsx", "data.parquet"])
def test_a_damaged_file_is_named(save, saved, name):
    whole = save(visits(), name.partition(".")[2]).read_bytes()
    for damaged in b"", whole[:-30], whole[:40] + bytes(len(whole) // 2) + whole[-900:]:
        with pytest.raises(DataError, match=name):
            read_data(saved(damaged, name), label="y")


@pytest.mark.parametrize(
    ("cells", "kind", "first"),
    [
        (["Y", "n"] * 5, "yes/no", 1),
        (["yes", "no", "unknown"] * 3, "category", "yes"),
        (["none", "mild", "-"] * 3, "category", "none"),
        (["01", "02", "x", "x", "x", "x"] * 2, "category", "01"),
        (["2", "-", "7", "yes"], "number", 2),
        ([f"seen by doctor {n}" for n in range(9)], None, None),
    ],
)
def test_finds_a_columns_kind(table_of, cells, kind, first):
    raw = read_data(table_of({"a": cells}), label="y")
    assert (raw.contents[0].kind, raw.cells(0)[0]) == (kind, first)


def test_words_far_down_a_column_of_numbers_are_read(saved):
    """pandas reads in blocks, and takes only the last block's cells for text."""
    last = ["yes", '"1,500"', " ", "0.25"]
    text = "a,b\n" + "2.125,3\n0.5,4\n" * 140_000 + "".join(f"{cell},5\n" for cell in last)
    cells = read_data(saved(text + ",\n\n")).cells(0)
    assert (len(cells), cells[0], cells[-4:]) == (280_004, 2.125, [1, 1500, None, 0.25])


def test_settings_override_what_the_cells_show(table_of):
    path = table_of({"stage": [1, 2, "3a", 9] * 5, "weight": [70, -999, "refused", 81] * 5})
    with pytest.raises(DataError, match=r"row 4, column 'stage': '3a' is not a number.*`kind`"):
        read_data(path, label="y")
    columns = {
        "stage": {"kind": "category", "missing": [9]},
        "weight": {"missing": [-999, "Refused"]},
    }
    settings = DataSettings(label="y", features=("weight", "stage"), columns=columns)
    raw = read_source(settings, path)
    assert (raw.cells(0)[:4], raw.cells(1)[:4]) == ([70, None, None, 81], ["1", "2", "3a", None])


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("zeros", [0, 0.7])
def test_a_skewed_column_keeps_its_levels(sign, zeros):
    rng = np.random.default_rng(0)
    values = sign * rng.lognormal(0, 2, 3000) * (rng.random(3000) >= zeros)
    raw = read_data(
        pd.DataFrame({"a": values, "b": rng.normal(size=3000), "y": [0, 1] * 1500}), label="y"
    )
    schema = fit_schema(raw)
    levels = schema.centred_encoding().encode(schema.inputs(raw)).reshape(-1, 2)[values != 0, 0]
    assert np.ptp(np.percentile(levels, [25, 75])) > 30
    assert schema.columns[1].bend is None


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        ({"ward": ["Maternity"] * 3}, "'ward' holds, in 3 of 103 filled cells, 'Maternity', but"),
        ({"age": [None] * 2}, "'age' has gaps in 2 of 120 rows"),
        ({"ferritin": [None] * ROWS}, "'ferritin' is empty"),
        ({"seen on": [date(1990, 1, 1)] * ROWS}, "'seen on' has 100% of its values outside 20"),
    ],
)
def test_a_site_is_warned_of_what_the_schema_loses(schema, caplog, change, warning):
    site = visits(1).astype(object)
    for name, cells in change.items():
        site.loc[: len(cells) - 1, name] = cells
    assert np.isfinite(load_examples(site, schema).x).all()
    assert warning in caplog.text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda site: site.assign(ward=site["ward"].str[0]), "'ward' holds.*'N'.*'North wing'"),
        (
            lambda site: site.assign(smoker=[1, 2] * 60),
            "'smoker' holds.* 2, but .* only yes and no",
        ),
        (lambda site: site.assign(ferritin=site["ferritin"] * 1e6), "'ferritin' seems to be in"),
        (lambda site: site.drop(columns="ward"), "has no column 'ward'"),
    ],
)
def test_a_site_that_means_something_else_is_refused(schema, change, message):
    with pytest.raises(DataError, match=message):
        load_examples(change(visits(1)), schema)


def test_each_patient_alone_gets_the_same_inputs_without_a_word(schema, caplog):
    table = visits().nlargest(8, "ferritin")
    alone = [load_inputs(table[at : at + 1], schema) for at in range(len(table))]
    assert np.array_equal(np.vstack(alone), load_inputs(table, schema))
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


def test_a_schema_of_version_1_takes_its_mean_for_a_gap(table_of):
    scaling = {"offset": [50, 2], "scale": [10, 4], "low": [-3, -3], "high": [3, 3]}
    schema = Schema(classes=("a", "b"), features=("age", "dose"), shape=(2,), **scaling)
    path = table_of({"dose": [4, ""], "age": [45, 60]})
    assert load_examples(path, schema, label="y").x.tolist() == [[-0.5, 0.5], [1, 0]]


def test_joined_tables_keep_their_categories():
    parts = [visits().query("ward != 'day care'"), visits(1).query("ward != 'ICU'")]
    raws = [read_data(part, label="y") for part in parts]
    assert joined(raws).cells(1) == raws[0].cells(1) + raws[1].cells(1)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"status": ["dead", "alive"] * 15}, "'status' repeats 'y'"),
        ({"Surname": ["Ash", "Ash", "Oak"] * 9}, "'Surname' looks like an identifier"),
        ({"dob": ["1960-04-01", "1971-12-30"]}, "'dob' looks like an identifier"),
    ],
)
def test_words_that_give_too_much_away_are_refused(table_of, columns, message):
    with pytest.raises(DataError, match=message):
        read_source(DataSettings(label="y"), table_of(columns))


def test_text_is_read_as_it_is_written(saved, save):
    texts, labelling = ['"Good', "NA", 'he said "no"', 'bad"'], Labelling.of(None, "y", None)
    table = pd.DataFrame({"note": texts, "y": [0, 1, 0, 1]})
    bare = "note\ty\n" + "".join(f"{text}\t{at % 2}\n" for at, text in enumerate(texts))
    paths = (
        saved(bare, "bare.tsv"),
        save(table, "tsv", sep="\t"),
        save(table),
        save(table, "parquet"),
    )
    for source in (*paths, save(table, "xlsx"), table):
        found, name, labels = read_text(source, labelling, None)
        assert (found, name, labels.tolist()) == (texts, "note", ["0", "1", "0", "1"])
