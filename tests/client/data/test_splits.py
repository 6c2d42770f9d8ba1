import numpy as np
import pytest

from covey.client.data.examples import DataError
from covey.client.data.splits import split_indices

LABELS = np.arange(3000) % 10


def counts(split, parties=10):
    shares = split_indices(LABELS, parties, split, np.random.default_rng(0))
    assert sorted(np.concatenate(shares)) == list(range(len(LABELS)))
    return np.array([np.bincount(LABELS[share], minlength=10) for share in shares])


def test_iid_shares_are_equal_and_mixed():
    assert (counts("iid").sum(axis=1) == 300).all()
    assert counts("iid").min() > 10


def test_dirichlet_shares_have_the_variance_of_their_alpha():
    fractions = counts("dirichlet:0.3", 20) / 300
    assert fractions.var() == pytest.approx(0.05 * 0.95 / (20 * 0.3 + 1), rel=0.35)


def test_each_party_gets_the_stated_number_of_classes():
    assert ((counts("classes:3") > 0).sum(axis=1) == 3).all()


def test_unequal_shares_differ_in_size_but_not_in_mix():
    found = counts("unequal:1")
    assert found.sum(axis=1).max() > 4 * found.sum(axis=1).min()
    assert np.ptp(found, axis=1).max() <= 1


def test_no_party_is_left_without_examples():
    assert counts("dirichlet:0.01", 200).sum(axis=1).min() == 8


@pytest.mark.parametrize(
    "split", ["", "dirichlet", "dirichlet:0", "dirichlet:nan", "classes:1.5", "classes:11", "odd:1"]
)
def test_refuses_a_split_that_means_nothing(split):
    with pytest.raises(DataError):
        counts(split)
