"""A member keeps to the terms that its operator agreed to, whatever changes later."""

from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from covey.client.relay.disclosure import promised_colluders
from covey.client.relay.own_site import OwnSite
from covey.client.relay.summand import Summand
from tests.client.relay.test_disclosure import screen
from tests.coalition.summing.play import round_of


@pytest.mark.parametrize(
    ("members", "fewest", "colluders"), [(3, 3, 1), (5, 3, 1), (6, 3, 1), (9, 4, 2), (10, 5, 3)]
)
def test_the_promise_outlasts_any_removal(srs, members, fewest, colluders):
    assert promised_colluders(screen(members)) == colluders
    assert f"still over {colluders + 2} or more" in screen(members)
    for left in range(fewest, members + 1):
        round_ = round_of(srs, left, most_seats=members)
        assert round_.tolerated >= colluders
        assert round_.quorum >= colluders + 2


@pytest.mark.parametrize(("seated", "commits"), [(3, False), (8, False), (9, True), (10, True)])
def test_no_update_goes_into_a_sum_among_the_first_few_to_join(srs, seated, commits):
    member = Mock(colluders=promised_colluders(screen(10)))
    member._present.return_value = SimpleNamespace(number=1, weights=[48]), 0
    member.hearings.round_of.return_value = round_of(srs, seated, most_seats=seated)
    Summand.commit(member, Mock())
    assert member.contract.sums.commit.called == commits
    assert member._hold_back.called != commits


@pytest.mark.parametrize(("decided", "sits_out"), [([], False), ([3], False), ([4], True)])
def test_holding_back_hurries_no_run_of_void_rounds(decided, sits_out):
    member = Mock(colluders=3)
    member.contract.history.return_value = [SimpleNamespace(round=one) for one in decided]
    Summand._hold_back(member, Mock(moment=Mock(round=5), decisions=len(decided)), 1)
    assert member.contract.sums.sit_out.called == sits_out


def test_a_site_that_took_up_a_budget_after_sealing_proves_no_result():
    sites, committer = Mock(), Mock()
    OwnSite(sites, Mock(), Mock(), committer, Mock(), Mock(), is_private=True).prove_result(
        Mock(), b"weights"
    )
    assert [call[0] for call in sites.mock_calls] == ["withhold_result"]
    assert not committer.mock_calls
