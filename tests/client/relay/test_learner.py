from unittest.mock import Mock

import numpy as np
import pytest
import safetensors.torch
import torch
from torch import nn

from covey.client.base.settings import InvalidConfig
from covey.client.data.examples import Examples
from covey.client.demo.relay import choose_saboteurs
from covey.client.project.relay_settings import RelaySettings
from covey.client.relay.course_store import CourseStore
from covey.client.relay.learner import RelayLearner
from covey.client.relay.party import RelayParty
from covey.client.relay.planning import planned_votes
from covey.client.relay.summand import Summand
from covey.client.simulation.relay_turns import SimulatedRelay
from covey.client.training.evaluate import accuracy
from covey.client.training.privacy import PrivateTraining
from covey.client.training.privacy_settings import PrivacySettings
from covey.client.training.weights import dump_tensors, dump_weights, load_tensors
from covey.coalition.voting.ballot import VoteRange
from covey.coalition.voting.conduct import Conduct
from covey.coalition.voting.rule import Rule
from tests.client.relay.samples import TRAINING, blobs, network
from tests.coalition.voting.rules import named_rule

INITIAL = dump_weights(network())


def learner(privacy=None, **settings):
    settings = RelaySettings(lot_size=100, test_examples=50, **settings)
    return RelayLearner(network(), blobs(200, 0), blobs(200, 1), TRAINING, settings, None, privacy)


@pytest.mark.parametrize(
    "proposed",
    [
        INITIAL,
        b"not weights",
        dump_weights(nn.Linear(4, 3)),
        dump_tensors({"weight": torch.full((2, 4), torch.nan), "bias": torch.zeros(2)}),
        dump_tensors({"weight": torch.full((2, 4), 3e38), "bias": torch.zeros(2)}),
    ],
    ids=["identical", "garbage", "other architecture", "NaN", "overflowing"],
)
def test_unusable_proposals_get_the_lowest_vote(proposed):
    assert learner().vote(Rule(), INITIAL, proposed) == VoteRange.NORMAL_SCORE.lowest
    assert learner().vote(Rule(), proposed, INITIAL) == VoteRange.NORMAL_SCORE.lowest


def test_an_accepted_model_that_cannot_be_loaded_stops_no_member():
    party, status = Mock(_learner=learner()), Mock(moment=(2, 1, None))
    party._fetch.return_value = b"not weights"
    assert RelayParty._train(party, status) is None

    summand = Mock()
    summand._course = lambda *_: CourseStore.first(Mock(_module=network()), b"not weights")
    assert Summand._deal(summand, status, Mock(number=2), 0) is None


@pytest.mark.parametrize("fresh", [False, True])
def test_fresh_tests_change_from_vote_to_vote(fresh):
    member = learner(fresh_tests=fresh)
    better = member.train(INITIAL, 0, seed=0)
    votes = {member.vote(named_rule("loss-ratio"), INITIAL, better, seed) for seed in range(3)}
    assert len(votes) == (3 if fresh else 1)
    assert min(votes) > 0


@pytest.mark.parametrize("fresh", [False, True])
def test_a_limit_on_test_examples_never_leaves_a_vote_to_a_few_events(fresh):
    tests = Examples(blobs(1000, 1).x, (np.arange(1000) % 100 == 99).astype(np.int64))
    settings = RelaySettings(test_examples=20, fresh_tests=fresh)
    member = RelayLearner(network(), blobs(200, 0), tests, TRAINING, settings)
    assert member._tests_for_a_vote(np.random.default_rng(0)).y.sum() == 5


def test_the_first_step_is_whole_whichever_tool_saved_the_initial_weights():
    foreign = safetensors.torch.save(network().state_dict())
    assert foreign != INITIAL
    assert learner().train(foreign, 0, seed=0) == learner().train(INITIAL, 0, seed=0)


def test_a_proposal_goes_part_of_the_way():
    start = learner().train(INITIAL, 0, seed=0)
    assert start == learner(step_size=1).train(INITIAL, 0, seed=0)
    half, whole = (load_tensors(learner(step_size=s).train(start, 1, seed=0)) for s in (0.5, 1))
    torch.testing.assert_close(
        half["weight"], (load_tensors(start)["weight"] + whole["weight"]) / 2
    )


def test_every_proposal_is_charged_until_the_budget_is_spent():
    member = learner(PrivateTraining(PrivacySettings(epsilon=2, delta=1e-5), planned_epochs=2))
    for _ in range(planned_votes(parallel=False)):
        member.vote(Rule(), INITIAL, INITIAL)
    assert [member.train(INITIAL, 0) is None for _ in range(8)][3::4] == [False, True]


def simulate(**options):
    shares = [blobs(200, seed, flipped=seed == 1) for seed in range(6)]
    tests = [blobs(100, 10 + seed) for seed in range(6)]
    settings = RelaySettings(lot_size=100)
    training = TRAINING.model_copy(update={"epochs": 5})
    splits = zip(shares, tests, strict=True)
    members = [RelayLearner(network(), *split, training, settings) for split in splits]
    relay = SimulatedRelay(network(), members, settings, seed=0, **options)
    return relay, list(relay.turns()), members


def test_a_simulated_relay_learns_despite_a_bad_partner_and_its_accomplice():
    def accomplice(validator, partner):
        lie = Conduct.HIGH if partner == 1 else Conduct.LOW
        return lie if validator == 2 else Conduct.HONEST

    relay, proposals, members = simulate(conduct=accomplice)
    assert {proposal.accepted for proposal in proposals if proposal.partner == 1} == {False}
    assert max(proposal.attempt for proposal in proposals) == 2
    accepted_examples = sum(member.lots.accepted_examples() for member in members)
    assert accepted_examples == sum(100 * p.attempt for p in proposals if p.accepted)
    assert accuracy(relay.module, blobs(500, 99)) > 0.9


def test_a_seed_fixes_the_simulation():
    assert simulate()[1] == simulate()[1]


def test_the_demo_has_as_many_saboteurs_as_asked_and_an_honest_first_partner():
    for parties in range(2, 12):
        for count in range(parties):
            chosen = choose_saboteurs(f"shuffle-labels:{count}", parties)
            assert len(chosen) == count
            assert chosen <= set(range(1, parties))
    for attack in ("noise:1", "shuffle-labels", "shuffle-labels:6"):
        with pytest.raises(InvalidConfig, match="--attack"):
            choose_saboteurs(attack, 6)
