import pytest
from brownie import ZERO_ADDRESS

from covey.client.chain.connection import Chain
from covey.client.chain.errors import Reverted
from covey.client.project.relay_settings import RelaySettings
from covey.client.relay.terms import RelayTerms
from covey.coalition.voting.ballot import VoteRange
from covey.coalition.voting.rule import Method
from tests.contracts.exchange.driver import refusal
from tests.contracts.relay.driver import INITIAL, deployment_arguments

NOBODY = ZERO_ADDRESS, ZERO_ADDRESS  # as verifier and judge

TERMS = ["rounds", "tries", "partners", "patience", "momentum", "model", "durations"]
RULE = ["test", "combiner", "calibrated", "threshold", "liars", "committee", "low", "high", "bars"]


@pytest.mark.parametrize("test", Method)
def test_terms_come_back_as_they_were_deployed(deploy, test):
    settings = {"test": test, "liars": 1, "committee": 6, "tries": 3, "deadlines": {"draw": 7}}
    settings |= {"partners": "all", "patience": 4, "momentum": 0.35}
    expected = RelayTerms.from_settings(RelaySettings(**settings), INITIAL)
    assert deploy(1, **settings).client.terms() == expected


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        ({"threshold": 500_000_001}, "ThresholdOutOfRange"),
        ({"threshold": 0}, "ThresholdOutOfRange"),
        ({"test": 5, "threshold": 1_000_000_001}, "ThresholdOutOfRange"),
        ({"liars": 1}, "TooFewValidators"),
        ({"test": 4, "committee": 1}, "TooFewValidators"),
        ({"liars": -2}, "InvalidTerm: liars"),
        ({"committee": 65}, "InvalidTerm: committee"),
        ({"low": 1}, "InvalidTerm: range"),
        ({"high": 0}, "InvalidTerm: range"),
        ({"bars": [1, 1]}, "InvalidTerm: criticals"),
        ({"bars": [1, -1, 1]}, "InvalidTerm: criticals"),
        ({"bars": [1, 1, 2**56 + 1]}, "InvalidTerm: criticals"),
        ({"rounds": 0}, "InvalidTerm: rounds"),
        ({"tries": 0}, "InvalidTerm: tries"),
        *(({"durations": [1] * at + [0] + [1] * (6 - at)}, "InvalidTerm: dur") for at in range(7)),
        ({"patience": 0}, "InvalidTerm: patience"),
        ({"momentum": 1000}, "InvalidTerm: momentum"),
    ],
)
def test_unsafe_terms_are_refused(deploy, RelayAggregator, web3, changes, error):
    (*terms, rule), *manifest = deployment_arguments(committee=3)
    terms, rule = (
        [changes.get(name, value) for name, value in zip(names, values, strict=True)]
        for names, values in ((TERMS, terms), (RULE, rule))
    )
    chain = Chain(web3.provider.endpoint_uri)
    with pytest.raises(Reverted) as refused:
        chain.rpc.ask(
            "eth_call",
            {
                "data": "0x"
                + RelayAggregator.deploy.encode_input(*NOBODY, [*terms, rule], *manifest)
            },
            "latest",
        )
    assert f"{refused.value.name}: {refused.value.arguments[0]}".startswith(error)


def test_no_round_opens_with_too_few_to_withstand_the_liars(deploy, accounts):
    relay = deploy(4, liars=1)
    assert relay.refusal("openRound", 1) == "TooFewValidators"
    relay.send("admit", [accounts[5]])
    assert relay.refusal("openRound", 1) is None


def test_a_panel_needs_two_thirds_present_and_enough_to_pass_a_model(deploy, Judge, accounts):
    judge = Judge.deploy({"from": accounts[0]})
    for liars, candidates, fewest in [(0, 4, 3), (-1, 9, 7)]:
        refusals = [
            refusal(judge.panel, (0, liars, 64), candidates, present, by=accounts[0])
            for present in (fewest - 1, fewest)
        ]
        assert refusals == ["TooManyAway", None]


def test_no_round_opens_before_the_manifest_is_out(deploy, RelayAggregator, accounts):
    contract = RelayAggregator.deploy(*NOBODY, *deployment_arguments(), {"from": accounts[0]})
    assert refusal(contract.openRound, 1, by=accounts[0]) == "ManifestIncomplete"


def test_by_default_one_liar_among_four_cannot_pass_a_model(deploy):
    relay = deploy(5)
    relay.open()
    relay.propose()
    votes = dict(zip(relay.awaited, [VoteRange.NORMAL_SCORE.highest, 0, 0, 0], strict=True))
    for action in (relay.seal, relay.reveal):
        for voter, vote in votes.items():
            action(voter, vote)
    assert relay.verdicts() == [False]
