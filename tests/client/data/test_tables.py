import numpy as np
import pytest

from covey.client.data import sheet
from covey.client.data.examples import DataError
from covey.client.data.samples import breast_cancer
from covey.client.data.schema import Schema, fit_schema
from covey.client.data.sources import load_examples, read_data
from covey.client.data.writers import write_csv, write_rows

CLEAN = "mean radius,area,état\n17.5,1001.25,malin\n-0.125,566,bénin\n13,1326,malin\n"
VALUES = [[17.5, 1001.25], [-0.125, 566], [13, 1326]]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " , "),
        "Export of 3 May,,\n,,\n\n" + CLEAN.replace("malin\n", "malin\n,,\n"),
        "sep=|\n" + CLEAN.replace(",", "|"),
        CLEAN.replace("mean radius", "Mean_Radius").replace("1326,malin", "1326,MALIN"),
        CLEAN.replace("1001.25", '"1,001.25"').replace("1326", '"1,326"').replace("-", "\u2212"),
        CLEAN.replace(",", ";").replace(".", ",").replace("1326", "1.326"),
        CLEAN.replace("13,", "mean radius,area,état\n13,"),
        ",état,area,mean radius\n0,malin,1001.25,17.5\n1,bénin,566,-.125\n2,malin,1.326e3,13",
    ],
)
def test_reads_a_table_however_it_was_saved(saved, text):
    raw = read_data(saved(text), label="État", features=("mean radius", "area"))
    assert raw.values.tolist() == VALUES
    assert raw.labels.tolist() == ["malin", "bénin", "malin"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("566", "inf", "row 3, column 'area': 'inf' is not a number"),
        ("566", "5 kg", "row 3, column 'area': '5 kg' is not a number"),
        ("566", "5²", "row 3, column 'area': '5²' is not a number"),
        ("566", "5,66", "row 3: 4 cells, but the header has 3"),
        ("bénin", "N/A", "row 3, column 'état': the label is missing"),
        ("état", "class", "has no column 'état'; its columns are 'mean radius', 'area', 'class'"),
        ("area", "Mean Radius", "more than one column named 'mean radius'"),
        ("area", "patient_id", "'patient_id' looks like an identifier"),
    ],
)
def test_names_what_is_wrong(saved, old, new, message):
    with pytest.raises(DataError, match=message):
        read_data(saved(CLEAN.replace(old, new)), label="état")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_says_how_to_save_another_encoding(saved, encoding):
    with pytest.raises(DataError, match="row 1: not UTF-8 text; save it as CSV UTF-8"):
        read_data(saved(CLEAN.encode(encoding)), label="état")


def test_refuses_a_comma_that_could_mean_either(saved):
    with pytest.raises(DataError, match="row 2, column 'a': '1,234' may have a decimal mark"):
        read_data(saved("a;y\n1,234;p\n7;q\n"), label="y")


def test_leaves_out_row_numbers_and_remarks(saved, caplog):
    raw = read_data(saved(",a,note,smoker,y\n0,1,,yes,p\n1,2,seen,no,q\n"), label="y")
    assert fit_schema(raw).features == ("a", "smoker")
    assert "leaving out 'note'" in caplog.text
    assert raw.as_numbers().values.tolist() == [[1, 1], [2, 0]]


def test_parties_agree_whatever_their_columns_and_classes(saved):
    pool = read_data(saved(CLEAN), label="état")
    schema = Schema.model_validate_json(fit_schema(pool).model_dump_json())
    own = saved("Name,état,AREA,mean_radius\nAnn,Malin,1326,13\n", "own.csv")
    examples = load_examples(own, schema, label="état")
    assert schema.classes == ("bénin", "malin")
    assert examples.y.tolist() == [1]
    expected = (np.array(VALUES) - np.mean(VALUES, axis=0)) / np.std(VALUES, axis=0)
    np.testing.assert_allclose(examples.x, expected[2:], rtol=1e-6)


def test_refuses_a_class_that_the_federation_lacks(saved):
    schema = fit_schema(read_data(saved(CLEAN), label="état"))
    with pytest.raises(DataError, match="the label 'autre', but the federation's classes are"):
        load_examples(saved(CLEAN.replace("bénin", "autre")), schema, label="état")


def test_numbered_classes_sort_by_value(saved):
    raw = read_data(saved("a,y\n1,10\n2,9.0\n3,9\n"), label="y")
    assert fit_schema(raw).classes == ("9", "10")


@pytest.mark.parametrize("header", ["", "a,b\n", "Title\n\na,b\n", "0,1\n"])
def test_reads_unlabelled_rows_with_or_without_a_header(saved, header):
    assert read_data(saved(header + "1.5,2\n3,4\n")).values.tolist() == [[1.5, 2], [3, 4]]


def test_refuses_a_table_over_the_limit(saved, monkeypatch):
    monkeypatch.setattr(sheet, "MAX_TABLE_BYTES", 10)
    with pytest.raises(DataError, match="is over 10 bytes"):
        read_data(saved(CLEAN), label="état")


def test_the_sample_table_survives_a_round_trip(tmp_path):
    table = breast_cancer()
    write_csv(tmp_path / "table.csv", table, "diagnosis")
    back = read_data(tmp_path / "table.csv", label="diagnosis")
    assert back.features == table.features
    assert (back.values == table.values).all()
    assert (back.labels == table.labels).all()


def test_written_text_is_no_formula(tmp_path):
    write_rows(tmp_path / "out.csv", ["=A1"], [["@cmd"], ["-1"], [-2.5]])
    assert (tmp_path / "out.csv").read_text().split() == ["'=A1", "'@cmd", "-1", "-2.5"]


@pytest.mark.parametrize(
    ("name", "message"), [("Area", "both a feature and ignored"), ("aera", "did you mean 'area'")]
)
def test_ignore_counts_beside_named_features(saved, name, message):
    with pytest.raises(DataError, match=message):
        read_data(saved(CLEAN), label="état", features=["area"], ignore=[name])
