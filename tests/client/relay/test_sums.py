"""Relays of parallel partners, in the members' own code without a chain."""

import numpy as np
import pytest

from covey.client.base.state import StateFolder
from covey.client.data.examples import Examples
from covey.client.project.relay_settings import RelaySettings
from covey.client.relay.course import Course
from covey.client.relay.learner import RelayLearner, training_for_sums
from covey.client.relay.planning import planned_passes, planned_votes
from covey.client.relay.updates import UpdateLayout
from covey.client.simulation.attacks import stretch
from covey.client.simulation.relay_turns import SimulatedRelay
from covey.client.training.evaluate import accuracy
from covey.client.training.networks import build_network
from covey.client.training.privacy import PrivateTraining
from covey.client.training.privacy_settings import PrivacySettings
from covey.client.training.settings import TrainingSettings
from covey.client.training.weights import dump_weights
from covey.coalition.voting.ballot import UNIT
from covey.coalition.voting.conduct import Conduct
from covey.coalition.voting.rule import Rule
from tests.client.relay.samples import blobs, network

SETTINGS = RelaySettings(patience=3, rounds=30)
TRAINING = TrainingSettings(epochs=1, batch_size=100, learning_rate=0.5)
FIRST = Course.first(UpdateLayout(network()))


def member(seed=0, tests=100, privacy=None):
    rows = blobs(100, seed), blobs(tests, 50 + seed)
    return RelayLearner(network(), *rows, TRAINING, SETTINGS, None, privacy)


def play(members, **options):
    relay = SimulatedRelay(network(), members, SETTINGS, seed=0, **options)
    proposals = list(relay.sums([one.declared_examples for one in members]))
    return proposals, accuracy(relay.module, blobs(500, 99))


@pytest.mark.parametrize("voters", [1, 4])
def test_it_learns_and_stops_once_the_votes_show_no_more_gain(voters):
    proposals, final = play([member(seed, 100 * (seed < voters)) for seed in range(4)])
    assert [one.accepted for one in proposals[-4:]] == [True, False, False, False]
    assert all(list(one.votes) == list(range(voters)) for one in proposals)
    assert final > 0.9


def test_with_no_voter_it_takes_as_many_sums_as_it_has_patience():
    proposals, final = play([member(seed, tests=0) for seed in range(3)])
    assert [(one.accepted, one.votes) for one in proposals] == [(True, {})] * 3
    assert final > 0.8


def test_a_refused_sum_is_trained_on_and_no_start_is_used_twice():
    starts = []

    def note(start, trained):
        starts.append(start)
        return trained

    def refuse_two(_validator, _partner):
        return Conduct.LOW if len(starts) <= 2 else Conduct.HONEST

    proposals, final = play([*map(member, range(3))], conduct=refuse_two, tamper={0: note})
    assert [one.accepted for one in proposals[:3]] == [False, False, True]
    assert len(set(starts)) == len(starts) == len(proposals)
    assert final > 0.9


def test_a_minority_that_keeps_sending_huge_reversed_updates_does_not_stop_it():
    reverse = dict.fromkeys((0, 1), lambda start, trained: stretch(start, trained, -1000))
    assert play([member(seed, 100 * (seed > 4)) for seed in range(7)], tamper=reverse)[1] > 0.9


def test_only_a_validator_with_few_rare_outcomes_trusts_and_only_at_first():
    proposal = member().train_on_all(FIRST.start)
    for tests, is_trusting in ((12, True), (100, False)):
        validator = member(tests=tests)
        plain, early, late = (
            validator.vote(Rule(), FIRST.start, proposal, number=number) for number in (99, 8, 9)
        )
        assert (late, early > plain) == (plain, is_trusting)


def test_only_a_table_of_one_outcome_has_defaults_of_its_own_and_the_users_stand():
    table, given = blobs(100, 0), TrainingSettings(weight_decay=0, balance_classes=True)
    suited = training_for_sums(TrainingSettings(), network(), table)
    assert (suited.epochs, suited.weight_decay, suited.balance_classes) == (3, 0.05, False)
    kept = training_for_sums(TrainingSettings.model_validate(given.model_dump()), network(), table)
    assert (kept.epochs, kept.weight_decay, kept.balance_classes) == (3, 0, True)
    images = Examples(table.x.reshape(-1, 1, 2, 2), table.y)
    for examples, outputs in ((table, 3), (images, 2)):
        module = build_network("mlp", examples.x.shape[1:], outputs, 0)
        assert training_for_sums(TRAINING, module, examples) == TRAINING


def test_one_budget_covers_every_planned_update_and_vote_and_outlives_a_restart(tmp_path):
    def start(state):
        budget = PrivacySettings(epsilon=8, delta=1e-5)
        # As planned by a member that started before there were enough for a sum.
        privacy = PrivateTraining(budget, planned_passes(parallel=False), state)
        privacy.rng = np.random.default_rng(0)
        return member(privacy=privacy), privacy

    proposal, votes, spent = member().train_on_all(FIRST.start), [], [0.0]
    with StateFolder(tmp_path) as state:
        learner, privacy = start(state)
        assert (learner.declared_examples, learner.votes) == (0, True)
        for _ in range(planned_votes(parallel=True)):
            assert learner.train_on_all(FIRST.start) is not None
            spent.append(privacy.spent)
            votes.append(learner.vote(Rule(), FIRST.start, proposal, number=9) / UNIT)
            spent.append(privacy.spent)
        learner, privacy = start(state)
        assert learner.vote(Rule(), FIRST.start, proposal, number=9) == 0
        assert [learner.train_on_all(FIRST.start) is None for _ in range(8)][-1]
    assert np.diff(spent).min() > 0
    assert privacy.spent <= 8
    assert 0.6 < np.std(votes) < 1.5


def test_void_rounds_cost_one_training_of_the_budget():
    privacy = PrivateTraining(PrivacySettings(epsilon=8, delta=1e-5), 20)
    learner = member(privacy=privacy)
    first, spent = learner.update(FIRST, 48), privacy.spent
    assert np.array_equal(learner.update(FIRST, 48), first)
    assert privacy.spent == spent
    learner.update(FIRST.after(3 * first.astype(int), [48] * 3, 0), 48)
    assert privacy.spent > spent


def test_a_member_that_began_with_turns_trains_and_votes_for_sums_like_any_other():
    early, late = member(tests=20), member(tests=20)
    proposal = early.train(FIRST.start, 0)
    in_a_turn = early.vote(Rule(), FIRST.start, proposal)
    in_a_sum = [one.vote(Rule(), FIRST.start, proposal, number=9) for one in (early, late)]
    assert in_a_turn != in_a_sum[0] == in_a_sum[1]
    assert early.train_on_all(FIRST.start) == late.train_on_all(FIRST.start)


def test_a_private_member_with_no_voting_rows_still_votes_like_any_other():
    privacy = PrivateTraining(PrivacySettings(epsilon=8, delta=1e-5), 20)
    privacy.rng = np.random.default_rng(0)
    learner = member(tests=0, privacy=privacy)
    assert learner.votes
    assert 0 < abs(learner.vote(Rule(), FIRST.start, dump_weights(network()))) < 4 * UNIT
