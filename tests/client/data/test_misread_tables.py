"""Tables that could be read wrongly give the right values, or a refusal that names the row."""

import logging

import pytest

from covey.client.data.examples import DataError
from covey.client.data.sources import read_data

ROWS = [f"{40 + 7 * n % 31},{n % 5}.5,{'ab'[n % 2]},seen" for n in range(40)]


def with_notes(notes, header="age,dose,y,note"):
    rows = [row.replace("seen", notes.get(place, "seen")) for place, row in enumerate(ROWS)]
    return "\n".join([header, *rows])


@pytest.mark.parametrize("columns", [{}, {"label": "y"}, {"label": "y", "features": ["age"]}])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        (with_notes({3: '"limps'}), "row 5: a quotation mark"),
        (with_notes({38: '"limps'}).replace("\n", "\r"), "row 40: a quotation mark"),
        (with_notes({3: '"limps', 9: 'height 70"'}), "row 5: a quotation mark"),
        (with_notes({1: '"', 2: '"'}).replace(",", "\t"), "row 3: a quotation mark"),
        ('note,age,y\nok,1,a\n",2,b\n",3,a\n', "row 3: a quotation mark"),
        (with_notes({3: '"limps'}) + "\n1,2,a,seen" * 20_000, "row 5: .* quotation mark"),
        ("age;y\n730;a\n2.400;b\n", "row 3, column 'age': '2.400' may have"),
        ("age\ty\n1.730\ta\n2.400\tb\n", "row 2, column 'age': '1.730' may have"),
        ("age,y\n730,a\n2.400,b\n", "row 3, column 'age': '2.400' may have"),
        ("age,y\n30,a\n50,b\n80,TOTAL:\n", "row 4 sums up"),
        ("age,y\n99,Grand total\n30,a\n50,b\n", "row 2 sums up"),
        ("age,y\n30,a\n50,b\n80,Sum\n40,Average\n", "row 4 sums up"),
        ("age,y\n30,a\n50,b\n40,Mean\n", "row 4 sums up"),
        ("age,y\n3,a\n5,a\n8,Subtotal\n2,b\n9,b\n11,Subtotal\n", "row 4 sums up"),
        ("age,y\n3,a\n5,a\n2,b\n9,b\n19,all\n", "row 6 sums up"),
    ],
    ids=range(15),
)
def test_refuses_with_the_row(saved, columns, text, message):
    with pytest.raises(DataError, match=message):
        read_data(saved(text), **columns)


def test_a_remark_may_run_over_lines(saved):
    notes = {3: '"limps, at night\nand, lately, by day"', 5: "5' 11\""}
    assert len(read_data(saved(with_notes(notes)), label="y", ignore=["note"])) == len(ROWS)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("a,y\n1.730,p\n2.400,q\n", [[1.73], [2.4]]),
        ("a,b,y\n1.730,yes,p\n2.400,no,q\n", [[1.73, 1], [2.4, 0]]),
        ("a;b;y\n730;0.5;p\n2.400;1;q\n", [[730, 0.5], [2.4, 1]]),
        ("a;b;y\n730;0,5;p\n2.400;1;q\n", [[730, 0.5], [2400, 1]]),
    ],
)
def test_other_cells_show_what_a_point_means(saved, text, values):
    assert read_data(saved(text), label="y").values.tolist() == values


def test_total_and_average_may_name_classes(saved):
    text = "a,y\n1,partial\n3,partial\n2,average\n7,total\n9,average\n4,total\n"
    assert read_data(saved(text), label="y").labels.tolist().count("total") == 2


@pytest.mark.parametrize(
    "text",
    [
        "550,560,570\n0.2,0.9,0.4\n0.7,0.1,0.3",
        "2019,2020,2021\n1800,2400,2100\n2250,1900,2600",
        "7157,672\n3,9\n8,2",
        "550,560,kind\n551,545,a\n540,570,b",
        "0,1\n1,1\n1,0",
        "about 5,3,1\n4,2,7\n6,1,1",
    ],
)
def test_refuses_a_first_row_that_could_be_a_header(saved, text):
    with pytest.raises(DataError, match="row 1 is ambiguous"):
        read_data(saved(text))


@pytest.mark.parametrize(
    "text", ["5,3.5,a\n4,2,b\n6,1,a", "5,3.5,\n4,2,\n6,1,", "depth,2020\n5,3.5\n4,2\n6,1"]
)
def test_reads_every_row_of_data(saved, text):
    assert read_data(saved(text)).as_numbers().values.tolist() == [[5, 3.5], [4, 2], [6, 1]]


@pytest.mark.parametrize("first", ["NaN,3,1,2", ",,1,2"])
def test_a_first_row_with_gaps_is_not_passed_over(saved, first):
    with pytest.raises(DataError, match="example 1, column 'column 1': the value is missing"):
        read_data(saved(f"{first}\n4,2,7,1\n6,1,1,3\n")).as_numbers()


def test_says_how_many_examples_it_read(saved, caplog):
    with caplog.at_level(logging.INFO, "covey"):
        read_data(path := saved(with_notes({})), label="y", ignore=["note"])
    assert caplog.messages == [f"Read 40 examples from {path}."]
