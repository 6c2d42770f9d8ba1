import numpy as np
import pytest

from covey.client.base.state import StateFolder
from covey.client.data.examples import Examples
from covey.client.project.relay_settings import SEALED_SIZES, RelaySettings
from covey.client.relay.hold_out import own_rows, split_rows
from covey.prover.tallies.task import TaskKind
from tests.client.relay.samples import blobs

USUAL = RelaySettings()


def site(count, rare, kind=TaskKind.CLASS):
    outcomes = (np.arange(count) < rare).astype(np.int64)
    if kind is TaskKind.SURVIVAL:
        outcomes = np.column_stack([np.arange(count) + 1.0, outcomes])
    return Examples(blobs(count, count).x, outcomes, kind)


def inputs(examples, rows):
    return set(examples.x[rows, 0].tolist())


@pytest.mark.parametrize("kind", [TaskKind.CLASS, TaskKind.SURVIVAL])
@pytest.mark.parametrize(("count", "rare"), [(90, 40), (300, 30), (1000, 25), (9000, 900)])
def test_the_parts_are_apart_and_each_hides_the_rare_outcome(kind, count, rare):
    rows = split_rows(site(count, rare, kind), USUAL, b"key")
    assert sorted(np.concatenate(rows)) == list(range(count))
    assert len(rows.sealed) in SEALED_SIZES
    assert len(rows.sealed) <= USUAL.sealed_examples
    assert 20 <= len(rows.voting) <= USUAL.test_examples
    assert min(sum(rows.voting < rare), sum(rows.sealed < rare)) >= 5
    assert len(rows.training) >= count / 2


@pytest.mark.parametrize("kind", [TaskKind.CLASS, TaskKind.SURVIVAL])
@pytest.mark.parametrize(("count", "rare"), [(2, 1), (60, 30), (45, 3), (500, 0), (500, 12)])
def test_a_site_with_too_few_trains_on_all_its_rows(kind, count, rare):
    rows = split_rows(site(count, rare, kind), USUAL, b"key")
    assert rows.too_few
    assert (len(rows.training), len(rows.sealed)) == (count, 0)


def test_a_large_site_seals_a_very_rare_outcome_within_the_limit():
    rows = split_rows(site(6000, 30), RelaySettings(sealed_examples=70), b"key")
    assert (len(rows.sealed), sum(rows.sealed < 30)) == (64, 5)
    assert sum(rows.voting < 30) >= 5


def test_a_class_that_a_site_hardly_has_does_not_stop_it_among_many():
    labels = np.repeat(np.arange(4), [200, 150, 2, 1])
    assert not split_rows(Examples(blobs(353, 0).x, labels), USUAL, b"key").too_few


def test_copies_of_a_record_share_a_side_and_common_profiles_do_not():
    twice = blobs(300, 0).take(np.r_[0:300, 0:300])
    training, voting, sealed = (inputs(twice, part) for part in split_rows(twice, USUAL, b"key"))
    assert len(training | voting | sealed) == len(training) + len(voting) + len(sealed)
    profiles = Examples(np.sign(twice.x[:, :2]), twice.y)
    for part in split_rows(profiles, USUAL, b"key"):
        assert len(np.unique(profiles.x[part], axis=0)) == 4


def test_an_example_keeps_its_side_when_the_file_changes(tmp_path):
    examples = blobs(400, 0)
    grown = examples.take(np.r_[399:-1:-1, 0:400])
    with StateFolder(tmp_path) as state:
        first = own_rows(examples.take(slice(300)), USUAL, state)
        later = own_rows(grown, RelaySettings(held_out=0.5), state)
    for before, after in zip(first[1:], later[1:], strict=True):
        assert np.array_equal(examples.x[before], grown.x[after])
    assert inputs(grown, later.training) == inputs(examples, np.r_[first.training, 300:400])


@pytest.mark.parametrize("edit", ["last digits", "one cell", "a few rows"])
def test_an_edited_example_keeps_its_side(tmp_path, edit):
    x, y = np.random.default_rng(0).normal(size=(400, 14)).astype(np.float32), site(400, 60).y
    with StateFolder(tmp_path) as state:
        state.write("hold-out-key", b"key")
        first, edited = own_rows(Examples(x, y), USUAL, state), x.copy()
        if edit == "last digits":
            edited = x.round(3)
        elif edit == "one cell":
            edited[:, 3] += 0.5
        else:
            edited[[first.sealed[0], first.voting[0], *first.training[:9]], 3] = 0
        later = own_rows(Examples(edited, y), USUAL, state)
    assert [sorted(part) for part in later] == [sorted(part) for part in first]


@pytest.mark.parametrize("left", [0, 3, 30])
def test_votes_still_hide_a_record_after_most_voting_rows_have_left_the_file(tmp_path, left):
    examples = site(400, 60)
    with StateFolder(tmp_path) as state:
        first = own_rows(examples, USUAL, state)
        fewer = examples.take(np.delete(np.arange(400), np.sort(first.voting)[::-1][left:]))
        later = own_rows(fewer, USUAL, state)
    assert len(later.voting) >= 20
    assert fewer.y[later.voting].sum() >= 5
    assert inputs(fewer, later.sealed) == inputs(examples, first.sealed)
    assert sorted(np.concatenate(later)) == list(range(len(fewer)))


def test_under_a_budget_nothing_is_sealed_and_no_row_moves_another():
    examples = site(200, 1)
    whole = split_rows(examples, USUAL, b"key", private=True)
    assert len(whole.voting) > 20
    assert not len(whole.sealed)
    for gone in range(0, 200, 10):
        fewer = examples.take(np.delete(np.arange(200), gone))
        voting = split_rows(fewer, USUAL, b"key", private=True).voting
        assert inputs(fewer, voting) == inputs(examples, whole.voting) - inputs(examples, [gone])
