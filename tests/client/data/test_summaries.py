"""`covey describe`, and schemas that are built without a pool."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from covey.client.base.settings import InvalidConfig
from covey.client.cli.main import main
from covey.client.data.examples import DataError, Examples
from covey.client.data.sources import load_examples, read_data
from covey.client.data.summary import summarise
from covey.client.project.data import founding_data
from covey.client.project.scaffold import write_project
from covey.client.simulation.data import simulation_data
from covey.client.simulation.settings import Simulation
from tests.client.data.test_mixed_tables import visits


def summary_of(table, **labels):
    return summarise(read_data(table, **labels or {"label": "y"}))


def founded(folder, summaries=(), **data):
    names = tuple(Path(f"{number}.json") for number in range(len(summaries)))
    for name, summary in zip(names, summaries, strict=True):
        (folder / name).write_text(summary.text())
    project = write_project(folder, {"protocol": "relay", "data": data}, "")
    organizer = project.config.organizer.model_copy(update={"pool": None, "summaries": names})
    config = project.config.model_copy(update={"organizer": organizer})
    return founding_data(type(project)(folder, config.model_validate(config.model_dump())))[0]


@pytest.mark.parametrize("rows", [10, 29, 40, 82, 200, 1000])
def test_nine_rows_at_either_end_leave_no_trace(rows):
    rng = np.random.default_rng(rows)
    level = np.sort(rng.lognormal(3, 1, rows))
    table = pd.DataFrame({"level": level, "ward": "general", "y": "well"})
    table.loc[:8, ["ward", "y"]] = "burns", "ill"
    other = table.copy()
    other.loc[:8, ["ward", "y"]] = "plague", "dying"
    if rows >= 20:
        other.loc[:8, "level"], other.loc[rows - 9 :, "level"] = -4321.5, 1e9
    told = [summary_of(one).text() for one in (table, other)]
    assert told[0] == told[1]
    assert not [value for value in level.tolist() if str(value)[:7] in told[0]]


def test_small_counts_are_not_told():
    table = visits()[:47].assign(rare=[1] * 9 + [0] * 38, sparse=[2.5] * 9 + [None] * 38)
    told = json.loads(summary_of(table).text())
    columns = {column.pop("name"): column for column in told["columns"]}
    assert told["rows"] == 40
    assert columns["rare"] == {"kind": "yes/no", "counts": {"no": 30}}
    assert columns["sparse"] == {}
    assert "missing" not in columns["ferritin"]  # of which seven are
    with pytest.raises(DataError, match="under 10 rows"):
        summary_of(table[:9])


def test_describe_writes_a_summary_and_says_what_it_withholds(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    site = visits().assign(y=["rare"] + ["well"] * 119, mrn=range(120))
    site.assign(remark=[f"seen by team {n}" for n in range(120)]).to_csv("site.csv", index=False)

    def describe(line):
        return CliRunner().invoke(main, f"describe site.csv {line}", catch_exceptions=False)

    assert "--label" in describe("").stderr
    assert "'mrn' looks like an identifier" in describe("--label y").stderr
    assert "would replace" in describe("--label y -o site.csv").stderr
    said = describe("--label y --ignore mrn -o site.json").stderr
    assert "leaves out the class 'rare'" in said
    assert "only names 'remark': free text" in said
    text = (tmp_path / "site.json").read_text()
    assert text == describe("--label y --ignore mrn").stdout
    assert "rare" not in text
    assert "mrn" not in text


def test_summaries_give_the_schema_that_the_sites_need(tmp_path, caplog):
    sites = [visits(0), visits(1).assign(ward="Maternity", extra=1.5), visits(2).assign(age=None)]
    schema = founded(tmp_path, [*map(summary_of, sites)])
    assert "0.json has no column 'extra'" in caplog.text
    assert schema.classes == ("ill", "well")
    assert schema.columns[1].categories == ("day care", "ICU", "Maternity", "North wing")
    assert all(column.flags_gaps for column in schema.columns)
    assert schema.columns[-1].bend
    x = Examples.joined([load_examples(site, schema) for site in sites]).x
    for name in "age", "seen on", "ferritin":
        values = x[:, schema.input_names.index(name)]
        assert abs(values.mean()) < 0.3
        assert 0.6 < values.std() < 1.3


@pytest.mark.parametrize(
    ("other", "data", "message"),
    [
        (visits(1).assign(ward=[3, 4] * 60), {}, "'ward' is of the kind category in 0.json, but"),
        (visits(1).eval("age = age * 12"), {}, "1.json: column 'age' seems to be in other units"),
        (visits(1).drop(columns="age"), {"features": ["age"]}, "1.json has no column 'age'"),
        (visits(1), {"columns": {"aeg": "number"}}, "no column 'aeg' .did you mean 'age'"),
        (visits(1), {"task": "number"}, "0.json is for the task class"),
    ],
)
def test_summaries_that_disagree_are_refused(tmp_path, other, data, message):
    with pytest.raises(DataError, match=message):
        founded(tmp_path, [summary_of(visits()), summary_of(other)], **data)


def test_a_typed_dictionary_is_enough(tmp_path):
    first, last = pd.Timestamp("2021-01-01").date(), pd.Timestamp("2023-12-31").date()
    columns = {
        "age": {"range": [18, 100]},
        "ward": {"categories": ["ICU", "day care", "North wing"], "gaps": True},
        "smoker": "yes/no",
        "seen on": {"range": [first, last]},
        "ferritin": {"range": [0, 1000], "median": 3},
    }
    schema = founded(tmp_path, label="y", classes=["well", "ill"], columns=columns)
    assert (schema.classes, schema.shape) == (("well", "ill"), (8,))
    levels = schema.centred_encoding().encode(load_examples(visits(), schema).x).reshape(-1, 8)
    for name in "age", "seen on", "ferritin":
        assert len(np.unique(levels[:, schema.input_names.index(name)])) > 50


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({}, "none is set"),
        ({"columns": {"age": {"range": [1, 9]}}}, "name the label"),
        ({"label": "y", "columns": {"age": {"range": [1, 9]}}}, r"set \[data\] classes"),
        ({"label": "y", "task": "number", "columns": {"a": "yes/no"}}, "range of 'y' is not known"),
        ({"label": "y", "classes": ["a", "b"], "columns": {"age": "number"}}, "no feature columns"),
        ({"columns": {"age": {"range": [9, 1]}}}, "starts at its lower end"),
    ],
)
def test_a_dictionary_that_says_too_little_is_refused(tmp_path, data, message):
    with pytest.raises((DataError, InvalidConfig), match=message):
        founded(tmp_path, **data)


@pytest.mark.parametrize(
    ("folder", "labels"),
    [("heart", {"label": "disease"}), ("brca", {"label": "died", "time": "days"})],
)
def test_real_sites_join_under_their_summaries(tmp_path, shared_data, folder, labels):
    *paths, test_path = sorted((shared_data / folder).glob("*.csv"))
    schema = founded(tmp_path, [summary_of(path, **labels) for path in paths])
    sites = Examples.joined([load_examples(path, schema) for path in paths])
    test = load_examples(test_path, schema)
    if folder == "heart":
        risks = LogisticRegression(C=0.1).fit(sites.x, sites.y).decision_function(test.x)
        assert roc_auc_score(test.y, risks) > 0.9
    else:
        time, events = sites.y.sum(axis=0)
        assert 0.7 < events / time < 1.4


@pytest.mark.parametrize("protocol", ["exchange", "relay"])
def test_simulated_sites_agree_on_kinds_that_the_first_does_not_show(tmp_path, protocol):
    first = visits().assign(ward=["ICU", "day care"] + [None] * 118, age=[0, 1] * 60)
    paths = [tmp_path / f"{number}.csv" for number in range(3)]
    for path, site in zip(paths, [first, visits(1), visits(2)], strict=True):
        site.assign(note=[f"seen by doctor {n}" for n in range(120)]).to_csv(path)
    settings = {"sites": paths, "label": "y", "protocol": protocol, "rounds": 1}
    settings |= {"as_recorded": "age", "columns": {"smoker": {"gaps": False}}}
    data = simulation_data(Simulation.from_names(settings))
    assert list(data.schema.kinds.values()) == ["number", "category", "yes/no", "date", "number"]
    assert data.schema.columns[1].categories == ("day care", "ICU", "North wing")
    assert {share.x.shape[1] for share in data.shares} == {10}
