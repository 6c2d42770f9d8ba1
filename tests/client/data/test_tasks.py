import numpy as np
import pytest
import torch
from torch.utils.data import TensorDataset

from covey.client.data.dealing import deal
from covey.client.data.examples import DataError
from covey.client.data.schema import Schema, fit_schema
from covey.client.data.sources import load_examples, read_data
from covey.client.data.target import fit_target
from covey.client.data.writers import write_csv, write_rows
from covey.client.project.config import DataSettings
from covey.client.project.data import read_source
from covey.prover.tallies.task import Task

RNG = np.random.default_rng(0)
COLUMNS = {
    "dose": RNG.normal(5, 1, 80).round(2),
    "pulse": RNG.normal(70, 9, 80).round(1),
    "cost": RNG.normal(900, 200, 80).round(2),
    "fever": RNG.integers(2, size=80),
    "cough": (RNG.random(80) < 0.2).astype(int),
    "died": RNG.integers(2, size=80),
    "days": RNG.exponential(300, 80).round(),
}
X = np.column_stack([COLUMNS["dose"], COLUMNS["pulse"]])
TASKS = {
    "number": ({"task": "number", "label": "cost"}, Task("number"), ["cost"]),
    "labels": ({"label": ["fever", "cough"]}, Task("labels", 2), ["fever", "cough"]),
    "survival": ({"label": "died", "time": "days"}, Task("survival"), ["days", "died"]),
}


def table(folder, **changed):
    columns = {name: list(values) for name, values in (COLUMNS | changed).items()}
    write_rows(folder / "site.csv", list(columns), zip(*columns.values(), strict=True))
    return folder / "site.csv"


def with_cell(column, value):
    return {column: [*COLUMNS[column][:2], value, *COLUMNS[column][3:]]}


def labels_of(kind):
    return np.column_stack([COLUMNS[name] for name in TASKS[kind][2]]).squeeze()


def read(folder, kind):
    return read_data(table(folder), features=["dose", "pulse"], **TASKS[kind][0])


@pytest.mark.parametrize("kind", TASKS)
def test_tables_arrays_and_datasets_give_the_same_examples(tmp_path, kind):
    raw = read(tmp_path, kind)
    schema = Schema.model_validate_json(fit_schema(raw).model_dump_json())
    assert schema.task == TASKS[kind][1]
    assert np.array_equal(fit_target(raw).labels_of(raw), labels_of(kind))
    np.savez(tmp_path / "site.npz", x=X, y=labels_of(kind))
    write_csv(tmp_path / "copy.csv", raw, "unused")
    dataset = TensorDataset(torch.tensor(X), torch.tensor(labels_of(kind)))
    expected = schema.apply(raw)
    assert schema.task.checked(expected.y).dtype == expected.y.dtype
    for source in (*(tmp_path / name for name in ("site.csv", "site.npz", "copy.csv")), dataset):
        examples = load_examples(source, schema).take(slice(None))
        assert examples.kind == kind
        assert np.array_equal(examples.x, expected.x)
        assert np.array_equal(examples.y, expected.y)


def test_times_may_stand_apart_from_events(tmp_path):
    np.savez(tmp_path / "site.npz", x=X, y=COLUMNS["died"], days=COLUMNS["days"])
    dataset = TensorDataset(*map(torch.tensor, (X, COLUMNS["days"], COLUMNS["died"])))
    for source in tmp_path / "site.npz", dataset:
        assert np.array_equal(read_data(source, time="days").labels, labels_of("survival"))


def test_a_number_is_standardised_by_the_pool(tmp_path):
    schema = fit_schema(read(tmp_path, "number"))
    cost = COLUMNS["cost"]
    y = load_examples(table(tmp_path, cost=cost + 100), schema).y
    assert np.allclose(y, (cost + 100 - cost.mean()) / cost.std())
    with pytest.raises(DataError, match="'cost' seems to be in other units"):
        load_examples(table(tmp_path, cost=cost * 100), schema)
    assert len(load_examples(tmp_path / "site.csv", schema, as_recorded=["cost"])) == 80


def test_several_labels_are_matched_by_name(tmp_path):
    schema, path = fit_schema(read(tmp_path, "labels")), tmp_path / "site.csv"
    assert np.array_equal(load_examples(path, schema, label="Cough, fever").y, labels_of("labels"))
    with pytest.raises(DataError, match="the federation's are 'fever', 'cough'"):
        load_examples(path, schema, label=["fever", "died"])
    with pytest.raises(DataError, match="the federation's task is labels, not survival"):
        load_examples(path, schema, label="died", time="days")


def test_a_comma_in_a_columns_name_makes_no_list(tmp_path):
    path = table(tmp_path, **{"fever, cough": COLUMNS["died"]})
    assert read_data(path, label="fever, cough").kind == "class"


def test_no_label_or_time_is_a_feature(tmp_path):
    raw = read_data(table(tmp_path), label="died", time="days")
    assert raw.features == ("dose", "pulse", "cost", "fever", "cough")
    with pytest.raises(DataError, match="the time column 'days' cannot also be a feature"):
        read_data(table(tmp_path), label="died", time="days", features=["dose", "days"])
    settings = DataSettings(label="died", time="days")
    assert len(read_source(settings, table(tmp_path))) == 80
    for name, copy in ("days", (COLUMNS["days"] / 30.4).round(2)), ("died", 1 - COLUMNS["died"]):
        with pytest.raises(DataError, match=f"'other' repeats '{name}'"):
            read_source(settings, table(tmp_path, other=copy))


@pytest.mark.parametrize(
    ("kind", "column", "value", "message"),
    [
        ("survival", "days", -3, "row 4, column 'days' is -3: a time cannot be negative"),
        ("survival", "died", 2, "row 4, column 'died' is 2: an event must be yes"),
        ("survival", "died", "dead", "'dead' is neither a number nor yes or no"),
        ("survival", "days", "", "row 4, column 'days': the value is missing"),
        ("labels", "cough", 0.5, "column 'cough' is 0.5: each of several labels"),
        ("number", "cost", -999, "'cost' holds -999, which looks like a code"),
    ],
)
def test_a_label_that_does_not_fit_is_named(tmp_path, kind, column, value, message):
    with pytest.raises(DataError, match=message):
        read_source(DataSettings(**TASKS[kind][0]), table(tmp_path, **with_cell(column, value)))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"task": "survival", "label": "died"}, "needs two columns"),
        ({"time": "days"}, "needs two columns"),
        ({"task": "number", "label": "cost", "time": "days"}, "belongs to the task survival"),
        ({"task": "number", "label": ["cost", "days"]}, "takes one label"),
        ({"label": "days", "time": "Days"}, "name a column twice"),
        ({"task": "regression", "label": "cost"}, "the tasks are class, labels, number, survival"),
    ],
)
def test_settings_that_make_no_task_are_refused(tmp_path, settings, message):
    with pytest.raises(DataError, match=message):
        read_data(table(tmp_path), **settings)


def test_many_numbers_are_classes_only_when_somebody_says_so(tmp_path):
    np.savez(tmp_path / "days.npz", x=X, y=COLUMNS["days"].astype(int))
    for source in table(tmp_path), tmp_path / "days.npz":
        with pytest.raises(DataError, match=r"different numbers.*--task number.*--task class"):
            read_data(source, label="days")
        assert fit_schema(read_data(source, label="days", task="class")).task.size > 60
    np.savez(tmp_path / "numbered.npz", x=X, y=np.arange(80) % 40)
    assert fit_schema(read_data(tmp_path / "numbered.npz")).task == Task("class", 40)


def test_a_target_that_teaches_nothing_is_refused(tmp_path):
    for kind, column in ("number", "cost"), ("survival", "died"):
        with pytest.raises(DataError, match="to learn"):
            fit_schema(read_data(table(tmp_path, **{column: [0] * 80}), **TASKS[kind][0]))


@pytest.mark.parametrize("kind", TASKS)
def test_a_skewed_split_gives_parties_unlike_labels(tmp_path, kind):
    raw = read(tmp_path, kind)

    def spread(split):
        shares = deal(raw, 4, split, np.random.default_rng(1))
        assert sorted(np.concatenate([one.values[:, 1] for one in shares])) == sorted(X[:, 1])
        return np.std([one.labels.reshape(len(one), -1)[:, 0].mean() for one in shares])

    assert spread("dirichlet:0.05") > 2 * spread("iid")
