import pytest

from covey.client.project.config import parse_config
from covey.client.project.relay_settings import RelaySettings
from covey.client.relay.deployment import deployed_settings
from covey.client.relay.disclosure import disclosure, shows_models
from covey.client.relay.sites import Declaration
from covey.client.relay.terms import RelayTerms
from covey.client.training.privacy_settings import PrivacySettings

VOTER = Declaration(150, votes=True, sealed_examples=25)


def screen(members, declaration=VOTER, privacy=None, own=None, **settings):
    terms = RelayTerms.from_settings(RelaySettings(committee=5, **settings), bytes(32))
    lines = disclosure(terms, members, declaration, privacy, own=RelaySettings(**own or {}))
    return "\n".join(lines)


@pytest.mark.parametrize(
    ("members", "settings", "promise"),
    [
        (1, {}, "one lying validator can"),
        (4, {"partners": "one"}, "one lying validator can"),
        (5, {"partners": "one"}, "up to 1 of 4 votes"),
        (3, {}, "one lying validator can"),
        (4, {}, "up to 1 of 4 votes"),
        (10, {}, "at least 7 of the 10 members"),
        (10, {}, "at most 3 of them collude"),
        (30, {"liars": 0}, "one lying validator can"),
        (30, {"calibrated": False}, "not calibrated"),
    ],
)
def test_promises_no_more_than_the_rule_withstands(members, settings, promise):
    assert promise in screen(members, **settings)


@pytest.mark.parametrize(
    ("members", "partners", "shows"),
    [(2, None, True), (3, None, False), (2, "all", False), (9, "one", True)],
)
def test_says_when_a_members_own_model_is_shown(members, partners, shows):
    assert shows_models(screen(members, partners=partners)) == shows


def test_the_terms_show_what_the_members_own_file_gives_up():
    assert shows_models(screen(10, own={"partners": "one"}))
    assert not shows_models(screen(10, own={"partners": "one"}, partners="all"))
    assert not shows_models(screen(2, own={"partners": "all"}))
    assert "at most 1 of them collude" in screen(10, own={"colluders": 1})


def test_a_columns_name_is_no_consent():
    assert not shows_models(f"{screen(3)}\nYour model trains on these columns: {screen(2)!r}.")


@pytest.mark.parametrize(
    ("sites", "partners", "fixed"), [(2, None, None), (3, None, "all"), (3, "one", "one")]
)
def test_three_summaries_rule_out_a_start_with_turns(sites, partners, fixed):
    summaries = [f"{site}.json" for site in range(sites)]
    table = {"version": 1, "organizer": {"summaries": summaries}, "relay": {"partners": partners}}
    assert deployed_settings(parse_config(table, "the test")).partners == fixed


def test_names_what_the_chain_will_show_of_the_data():
    assert "train on 150 examples" in screen(3)
    assert "train on 1,000 or more examples" in screen(3, Declaration(1000, votes=True))
    assert "seal 25 other examples" in screen(3)
    assert "too few" in screen(3, Declaration(40, votes=False))
    private = screen(3, Declaration(0, votes=True), PrivacySettings(epsilon=8, delta=1e-5))
    assert "prove no result" in private
    assert "train on" not in private
