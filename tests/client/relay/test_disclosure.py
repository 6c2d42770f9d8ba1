import pytest

from covey.client.project.relay_settings import RelaySettings
from covey.client.relay.disclosure import disclosure
from covey.client.relay.terms import RelayTerms


@pytest.mark.parametrize(
    ("members", "settings", "promise"),
    [
        (1, {}, "one lying validator can"),
        (4, {}, "one lying validator can"),
        (5, {}, "up to 1 of 4 votes"),
        (30, {"liars": 0}, "one lying validator can"),
        (30, {"calibrated": False}, "not calibrated"),
    ],
)
def test_promises_no_more_than_the_rule_withstands(members, settings, promise):
    terms = RelayTerms.from_settings(RelaySettings(committee=5, **settings), bytes(32))
    assert promise in disclosure(terms, members)[-1]
