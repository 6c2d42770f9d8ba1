"""One federation of three real parties and a liar, whose organizer cheats in three of four rounds.

1. It gives the batch to one party, and another file to a second. The liar denies getting it.
2. The liar has been removed. The organizer gives the batch to nobody.
3. It commits to records in the place of the probes.
4. It is honest, with the last batch that the parties agreed to. They are slow to prove.
"""

import io
import logging
import shutil
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from threading import Barrier, Event
from types import SimpleNamespace

import numpy as np
import pytest

from covey.client.base.background import in_background
from covey.client.base.state import StateError, StateFolder, StateReader
from covey.client.chain.transactions import Sender
from covey.client.data.examples import RawData
from covey.client.exchange import delivery, organizer, party
from covey.client.exchange.batches import BATCHES, BlindedBatch, WrongBatch
from covey.client.exchange.clock import OutOfRound
from covey.client.exchange.contract import ExchangeContract
from covey.client.exchange.old_rounds import noted_batch
from covey.client.exchange.plan import Plan
from covey.client.exchange.records import ExchangePhase
from covey.client.peers.client import request
from covey.client.peers.errors import PeerError, PeerRefused
from covey.client.peers.identity import Identity
from covey.client.peers.store import digest_of
from covey.client.run.local import LocalFederation
from covey.client.run.members import remove, run_organizer, run_party
from covey.client.run.observer import Observer
from covey.prover.proof.commitments import commit_model
from covey.prover.proof.data import commit_data
from tests.client.chain_search import leaks, secrets_of
from tests.client.federations import skip_time
from tests.prover.networks import random_model

COLUMNS = tuple(f"serum marker {number}" for number in range(12))
SETTINGS = {"exchange": {"rounds": 2, "probes": 8}, "training": {"epochs": 2}}
PAST_ANY_DEADLINE = 4000


def patients(rows, seed):
    ill = np.arange(rows) % 2
    values = np.random.default_rng(seed).normal(size=(rows, len(COLUMNS))) + ill[:, None]
    return RawData(values, np.where(ill, "malignant", "benign tumour"), COLUMNS, "a test table")


class Story:
    def __init__(self, local, stack, folder):
        self.local, self.contract = local, ExchangeContract(local.chain, local.address)
        self.plan = Plan.read(self.contract)
        self.srs = self.plan.load_setup(local.project)
        *self.honest, self.liar = local.parties
        self.liar_sender = Sender(local.chain, local.accounts[-1])
        state = stack.enter_context(StateFolder(folder))
        self.identities = {
            "liar": Identity.load(state, self.liar),
            "outsider": Identity.load(state, local.organizer.address),
            "impostor": Identity.load(state, delivery.COURIER),
        }
        self.organizer_state = StateReader(local.project.state_path(local.organizer.address))
        self.answers, self.jobs, self.stop = {}, [], Event()
        stack.callback(self.stop.set)

    def drawn(self, number):
        state = self.organizer_state
        unused = state.read(f"rounds/{number}/batch")
        return unused or BATCHES.get(state, noted_batch(state, number))

    def ask(self, identity, peer, route, body):
        """The answer, or the error."""
        try:
            return request(identity, self.contract.membership.peer(peer), route, body, 10**6)
        except PeerError as error:
            return error

    def ask_all(self, caller, number):
        asking = (BATCHES.route, digest_of(self.drawn(number)))
        return [self.ask(self.identities[caller], peer, *asking) for peer in self.honest]

    def wait(self, check):
        def checked():
            for job in self.jobs:
                if job.done():
                    job.result()
            return check()

        self.local.chain.wait_until(checked)

    def reach(self, number, phase, awaited):
        def is_there():
            status = self.contract.status()
            return (status.round, status.phase, status.awaited) == (number, phase, awaited)

        self.wait(is_there)

    def deliver(self, identity, membership, parties, content, expired):
        number, (first, second, _) = self.contract.status().round, self.honest
        if number == 1:
            delivery.deliver(identity, membership, [first], content, expired)
            other = content[:-1] + bytes([content[-1] ^ 1])
            self.answers["other file"] = self.ask(identity, second, delivery.ROUTE, other)
        if number <= 2:
            return []
        return delivery.deliver(identity, membership, parties, content, expired)

    def play(self, patch, logged):
        local, contract, plan = self.local, self.contract, self.plan
        honest_post = organizer.Organizer._post

        def on_records(batch, *_):
            arguments = (batch.inputs, batch.labels, plan.column_power, batch.inputs[:8])
            return commit_data(self.srs, plan.card.task, *arguments, batch.blinders)

        def post(role, number, content):
            if number != 3:
                return honest_post(role, number, content)
            commitment = on_records(BlindedBatch.decode(plan, content)).commitment
            digest = BATCHES.put(role.member.state, content)
            role.pool.spend(BlindedBatch.decode(plan, content).inputs)
            posted = organizer.PostedBatch(commitment, digest, role.identity.fingerprint)
            return contract.post_batch(role.member.sender, number, posted)

        patch.setattr(organizer, "deliver", self.deliver)
        patch.setattr(organizer.Organizer, "_post", post)
        patch.setattr(delivery, "_SECONDS_BEFORE_ASKING", 0.2)
        pin = self.identities["liar"].fingerprint
        contract.membership.register(self.liar_sender, "127.0.0.1:0", pin)
        runs = [partial(run_organizer, local.project, local.organizer)] + [
            partial(run_party, local.project, key, consent=True, data=data)
            for key, data in zip(local.accounts[:3], local.share_files, strict=False)
        ]
        self.jobs = [in_background(partial(run, stop=self.stop)) for run in runs]

        self.reach(1, ExchangePhase.COMMIT, [self.liar])
        self.answers["early"] = self.ask_all("liar", 1)
        self.held_early = [*local.project.folder.glob("state/*/*/batches/*")]
        model = random_model(plan.architecture, np.random.default_rng(0))
        commitment = commit_model(self.srs, model, plan.column_power).commitment
        contract.commit(self.liar_sender, 1, commitment.encode())
        self.reach(1, ExchangePhase.PROVE, [self.liar])
        self.answers |= {caller: self.ask_all(caller, 1) for caller in self.identities}
        removal = in_background(partial(remove, local.project, local.organizer, self.liar))
        self.wait(lambda: "Waiting for the round to end" in logged())
        skip_time(local.local_chain, contract.status().seconds_left - 250)  # time for the check
        self.wait(lambda: not contract.status().pending)
        skip_time(local.local_chain, PAST_ANY_DEADLINE)
        removal.result()

        self.reach(2, ExchangePhase.PROVE, self.honest)
        self.answers["removed"] = self.ask_all("liar", 1)
        skip_time(local.local_chain, PAST_ANY_DEADLINE)

        self.reach(3, ExchangePhase.PROVE, self.honest)
        self.wait(lambda: logged().count("abstaining") == 3)
        self.missed, prove = contract.status().missed, party.prove_tallies
        all_are_proving, may_finish = Barrier(4), Event()

        def prove_slowly(*arguments):
            all_are_proving.wait()
            may_finish.wait()
            return prove(*arguments)

        patch.setattr(party, "prove_tallies", prove_slowly)
        skip_time(local.local_chain, PAST_ANY_DEADLINE)

        all_are_proving.wait()
        skip_time(local.local_chain, contract.status().seconds_left - 250)  # the last quarter
        self.wait(lambda: len(contract.round(4).acknowledged) == 3)
        may_finish.set()
        for job in self.jobs:
            job.result()
        self.records = [contract.round(number) for number in (1, 2, 3, 4)]


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    data = patients(200, 0), [patients(60, seed) for seed in (1, 2, 3, 4)]
    log, logger = logging.StreamHandler(io.StringIO()), logging.getLogger("covey")
    with ExitStack() as stack:
        stack.callback(logger.setLevel, logger.level)
        stack.callback(logger.removeHandler, log)
        logger.setLevel(logging.INFO)
        logger.addHandler(log)
        folder = tmp_path_factory.mktemp("delivery")
        local = stack.enter_context(LocalFederation(folder, "anvil", SETTINGS, "mlp", *data, 12))
        story = Story(local, stack, folder / "strangers")
        with pytest.MonkeyPatch.context() as patch:
            story.play(patch, log.stream.getvalue)
        yield story


def test_nobody_gets_a_batch_before_commit_ends(story):
    assert story.held_early == []
    assert all("does not hold" in str(answer) for answer in story.answers["early"])


def test_a_batch_that_is_withheld_or_different_for_some_reaches_them_from_a_peer(story):
    assert isinstance(story.answers["other file"], PeerError)
    assert set(story.records[0].scores) == set(story.honest)
    for place in range(3):
        state = StateReader(story.local.state_path(place))
        assert BATCHES.get(state, story.records[0].batch.digest) == story.drawn(1)


def test_a_party_that_denies_getting_the_batch_changes_nothing(story):
    assert story.answers["liar"] == [story.drawn(1)] * 3
    first = story.records[0]
    assert first.completed
    assert first.merged.keys() == set(story.honest)


@pytest.mark.parametrize("caller", ["outsider", "impostor", "removed"])
def test_only_members_get_a_batch(story, caller):
    for answer in story.answers[caller]:
        assert isinstance(answer, PeerRefused)
        assert "not one that a member registered" in str(answer)


def test_a_withheld_or_wrong_batch_is_the_organizers_miss(story):
    assert story.missed == 1
    for record in story.records[1:3]:
        assert (record.voided_in, record.charged, record.outputs) == (ExchangePhase.PROVE, True, {})


def test_void_rounds_bring_no_further_batches(story):
    last = story.records[-1]
    assert (last.closing, last.completed, len(last.scores)) == (True, True, 3)
    rows = [
        row.tobytes()
        for n in (1, 2, 3, 4)
        for row in BlindedBatch.decode(story.plan, story.drawn(n)).inputs
    ]
    assert len(set(rows)) == 4 * 50


def test_only_a_party_that_is_slow_to_prove_pays_for_an_acknowledgement(story):
    assert [len(record.acknowledged) for record in story.records] == [0, 0, 0, 3]


def test_a_party_counts_its_own_answers_across_restarts(story, tmp_path):
    folder = shutil.copytree(story.local.state_path(0), tmp_path / "state")

    def answer(commitment):
        with StateFolder(folder) as state:
            member = SimpleNamespace(state=state, address=story.honest[0], sender=story.liar_sender)
            role = party.Party(member, story.contract, None, story.plan, *[None] * 5)
            role._count_answer(4, commitment)

    for commitment in b"third", b"fourth", b"fourth":
        answer(commitment)
    with pytest.raises(OutOfRound, match="answered the 4 batches that it agreed to"):
        answer(b"fifth")


def test_only_a_members_audit_sees_the_wrong_batch(story):
    local = story.local
    outside, inside = (
        Observer(local.chain, local.address, project).audit() for project in (None, local.project)
    )
    assert (outside.findings, outside.checked["proofs"], outside.checked["batches"]) == ([], 6, 0)
    (finding,) = inside.findings
    assert str(finding).startswith(f"Round 3, organizer {local.organizer.address}: wrong batch")


def test_an_organizer_that_forgot_a_batch_draws_no_more(story, tmp_path):
    project = story.local.project.overridden({"state": tmp_path})
    with pytest.raises(StateError, match="inputs of round 1 could be drawn again"):
        run_organizer(project, story.local.organizer)


def test_a_file_that_is_no_batch_is_refused(story):
    content = story.drawn(1)
    batch = BlindedBatch.decode(story.plan, content)
    for wrong, cause in [
        (content + b"\0", "bytes, not"),
        (b"\xff" * 32 + content[32:], "outside the field"),
        (replace(batch, labels=batch.labels + 1).encode(), "from 0 to 1"),
        (replace(batch, labels=batch.labels * np.nan).encode(), "finite"),
    ]:
        with pytest.raises(WrongBatch, match=cause):
            BlindedBatch.decode(story.plan, wrong)


def test_the_chain_holds_no_input_label_name_or_statistic(story):
    drawn = [BlindedBatch.decode(story.plan, story.drawn(number)) for number in (1, 2, 3, 4)]
    secrets = secrets_of(story.local.manifest.data, [(one.inputs, one.labels) for one in drawn])
    secrets["salt"] = [story.local.manifest.salt.encode()]
    secrets["behaviour"] = [repr(number).encode() for number in story.local.manifest.behaviour]
    secrets["a commitment, which is public"] = [story.records[0].batch.commitment]
    found = leaks(story.local.local_chain, secrets)
    assert found == {"a commitment, which is public": {"transactions", "logs"}}
    assert story.plan.architecture.input.zero_point == 128
