"""One relay of hidden sums on anvil, with a thread for each of five members.

The first member dies at every step of round 1 and of the end. The fourth has too few examples to
vote. The last deviates in another way in each round.
"""

import threading
from contextlib import suppress
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from unittest.mock import patch
from xml.etree.ElementTree import tostring

import pytest

from covey.client.base.state import StateFolder
from covey.client.chain.errors import Reverted
from covey.client.chain.transactions import Sender
from covey.client.federation.member import Member
from covey.client.relay import audit as audit_module
from covey.client.relay import commands, courier, joining, summand
from covey.client.relay.audit import audit
from covey.client.relay.contract import RelayContract
from covey.client.relay.moment import RelayPhase
from covey.client.relay.own_site import OwnSite
from covey.client.relay.plan import RelayPlan
from covey.client.relay.record import Record
from covey.client.relay.sum_store import parcel_name, share_name
from covey.client.relay.summand import Summand
from covey.client.report.costs import gas_used
from covey.client.run.background import Background
from covey.client.run.local import LocalFederation
from covey.client.run.members import run_organizer, with_data
from covey.client.simulation.costs.gas import sum_gas
from covey.client.training.evaluate import accuracy
from covey.coalition.summing.hearing import encode_report
from covey.coalition.summing.keys import SIGNATURE_BYTES
from covey.coalition.voting.weights import HEAVIEST
from covey.prover.circuit.update import compile_update
from tests.client.federations import skip_time, table
from tests.client.relay.crashes import Crash, Crashes
from tests.client.seeded import injected

WRONG_PARCEL, FALSE_DROPOUT, WRONG_SHARE_AND_SUM, REPLAY, SILENCE = range(2, 7)
CHEAT, SMALL, VICTIM = 4, 3, 2
ROWS = 240, 240, 200, 16, 2000
SETTINGS = {
    "protocol": "relay",
    "training": {"epochs": 1},
    "relay": {"rounds": SILENCE, "pause": 0, "sealed_examples": 20},
}


def spoiled(message):
    """A signed message's body, with its first scalar changed."""
    body = message[SIGNATURE_BYTES:]
    return bytes([body[0] ^ 1]) + body[1:]


def refusal(action, *arguments):
    with pytest.raises(Reverted) as refused:
        action(*arguments)
    return refused.value.name


class Cheat(Summand):
    refusals = {}  # noqa: RUF012 - what the contract said to each forgery

    def commit(self, status):
        sums, number = self.contract.sums, status.moment.round
        if number == REPLAY:
            seat, record = CHEAT, self._present(status)[0]
            before = Record(self.contract).sums[number - 1]
            own = self._deal(status, record, seat)
            heavier = replace(record, weights=[*record.weights[:CHEAT], HEAVIEST - 1])
            other = self._deal(status, heavier, seat)
            forgeries = {
                "its last round's": (before.posted[seat], sums.proof(before, seat)),
                "another member's": (before.posted[0], sums.proof(before, 0)),
                "another weight's bounds": (other, other.proof),
                "another commitment": (other, own.proof),
            }
            for name, forged in forgeries.items():
                call = self.sender, status.moment, self.circuit, *forged
                self.refusals[name] = refusal(sums.commit, *call)
            call = self.sender, status.moment, self.circuit + b"\0", own, own.proof
            self.refusals["another circuit"] = refusal(sums.commit, *call)
        if number == WRONG_PARCEL:
            record, seat = self._present(status)
            kept, name = self._deal(status, record, seat), parcel_name(number, seat, VICTIM)
            posted = summand.Posted(record.weights[seat], kept.commitment, kept.notice)
            subject = posted.parcel_subject(self.hearings.round_of(record), seat, VICTIM)
            self.files.put(name, self.key.sign(subject, spoiled(self.files.get(name))))
        super().commit(status)

    def check(self, status):
        if status.moment.round == FALSE_DROPOUT:
            self.contract.sums.check(self.sender, status.moment, encode_report({VICTIM: b""}))
        elif status.moment.round != SILENCE:
            super().check(status)

    def add(self, status):
        if status.moment.round != SILENCE:
            super().add(status)

    def _give_share(self, courier, ruling, adding):
        if courier.record.number != WRONG_SHARE_AND_SUM:
            return super()._give_share(courier, ruling, adding)
        size = courier.hearing.round.largest_message - SIGNATURE_BYTES
        wrong = self.key.sign(adding._subject(CHEAT), bytes(size))
        return self.files.put(share_name(WRONG_SHARE_AND_SUM, CHEAT), wrong)

    def _outcome(self, status, ruled):
        outcome = super()._outcome(status, ruled)
        is_lying = status.moment.round == WRONG_SHARE_AND_SUM
        return outcome._replace(model=b"w" * 32) if is_lying else outcome


class CheatingSite(OwnSite):
    def prove_result(self, moment, weights):
        prove = self._sites.prove_result

        def forge_first(sender, moment, stated, proof):
            for part in "circuit", "model", "batch", "outputs":
                whole = getattr(stated, part)
                forged = replace(stated, **{part: whole[:-1] + bytes([whole[-1] ^ 1])})
                Cheat.refusals[part] = refusal(prove, sender, moment, forged, proof)
            prove(sender, moment, stated, proof)

        with patch.object(self._sites, "prove_result", forge_first):
            super().prove_result(moment, weights)


def take_part(local, number, crashes, stop):
    project, account = with_data(local.project, local.share_files[number]), local.accounts[number]
    threading.current_thread().name = f"member {number}"
    while True:
        with suppress(Crash), StateFolder(local.state_path(number)) as state:
            chain = project.chain()
            chain.rpc.stop = stop
            sender = (crashes.sender if crashes else Sender)(chain, account, state)
            if crashes:
                crashes.after_writes(state)
            member = Member(project, chain, local.address, local.manifest, sender, state)
            return commands.run_party(member, True)


def for_the_cheat(usual, deviant):
    def make(*arguments, **named):
        is_cheat = threading.current_thread().name == f"member {CHEAT}"
        return (deviant if is_cheat else usual)(*arguments, **named)

    return make


def in_round_1_or_at_an_end(step):
    if "round-" in step:
        return "round-1/" in step or "/0/" in step
    if step.startswith("wrote"):
        return step.split()[1] in (
            "seal",
            "opened/1",
            "sums/1-dealing",
            "sums/1-parcel-0-2",
            "sums/1-share-0",
        )
    return "enrol" in step


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    shares = [table(rows, seed) for seed, rows in enumerate(ROWS, start=1)]
    folder, crashes = tmp_path_factory.mktemp("sums"), Crashes(in_round_1_or_at_an_end)
    with (
        injected(),
        LocalFederation(folder, "anvil", SETTINGS, "mlp", table(100, 0), shares, 12) as local,
        patch.object(joining, "Summand", for_the_cheat(Summand, Cheat)),
        patch.object(joining, "OwnSite", for_the_cheat(OwnSite, CheatingSite)),
        patch.object(courier, "_SECONDS_FOR_NEIGHBOURS", 2),
        Background() as members,
    ):
        local.contract = contract = RelayContract(local.chain, local.address)
        members.start(run_organizer, local.project, local.organizer)
        for number in range(len(ROWS)):
            members.start(take_part, local, number, crashes if number == 0 else None)
        while not members.wait(0.5):
            status = contract.status()
            is_silent = status.moment.round == SILENCE and status.moment.phase in (
                RelayPhase.CHECK,
                RelayPhase.ADD,
            )
            busy = (contract.is_awaited(one, status) for one in local.parties[:CHEAT])
            if is_silent and not status.overdue and not any(busy):
                skip_time(local.local_chain, status.seconds_left + 2)
        local.record, local.survived = Record(contract), crashes.survived
        yield local


def findings(local, project=None):
    found = audit(local.chain, local.address, project).findings
    seats = {member: seat for seat, member in enumerate(local.parties)}
    return [(one.round, seats.get(one.who, one.who), one.cause) for one in found]


def test_a_kill_at_each_step_loses_no_update_vote_or_result(local):
    calls = {step.rpartition("/")[2] for step in local.survived if step.startswith("after round")}
    assert calls == {"commit", "check", "add", "sealVote", "revealVote"} | {
        "reportCollected",
        "proveResult",
    }
    assert {"wrote seal", "wrote sums/1-dealing", "wrote sums/1-share-0"} <= local.survived
    first = local.record.sums[1]
    assert first.contributors == local.parties
    assert list(first.outcomes.values()) == [first.agreed] * len(ROWS)
    assert len(local.record.turns[0].proposals[0].ballots) == len(ROWS) - 1
    assert local.parties[0] in local.record.results


def test_every_round_finishes_and_only_a_wrong_parcel_costs_a_seat(local):
    left_out = {
        number: set(local.parties) - set(summed.contributors)
        for number, summed in local.record.sums.items()
    }
    assert left_out == {1: set(), WRONG_PARCEL: {local.parties[CHEAT]}} | {
        number: set() for number in (FALSE_DROPOUT, WRONG_SHARE_AND_SUM, REPLAY, SILENCE)
    }
    disputed = [number for number, summed in local.record.sums.items() if summed.vouches]
    assert disputed == [WRONG_PARCEL, FALSE_DROPOUT]


def test_a_sum_costs_what_inspect_foretells(local):
    sent = [found for (at, _), found in local.record.transactions.items() if at == REPLAY]
    plan, posted = RelayPlan.read(local.contract), local.record.sums[REPLAY].posted[0]
    size, rule = len(posted.commitment + posted.notice), local.project.config.relay.rule
    foretold = sum_gas(rule, len(ROWS), compile_update(plan.blocks), size).total
    assert foretold == pytest.approx(gas_used(local.chain, set().union(*sent)), rel=0.1)


def test_the_contract_refuses_replays_and_forged_results(local):
    assert Cheat.refusals == {
        "its last round's": "InvalidProof",
        "another member's": "InvalidProof",
        "another weight's bounds": "InvalidProof",
        "another commitment": "InvalidProof",
        "another circuit": "WrongCircuit",
        "circuit": "WrongCircuit",
        "model": "WrongModel",
        "batch": "WrongData",
        "outputs": "InvalidProof",
    }


def test_the_audit_names_the_cheat_and_nobody_else(local):
    assert findings(local, local.project) == [
        (WRONG_PARCEL, CHEAT, "it signed a parcel that does not fit its commitments"),
        (
            WRONG_SHARE_AND_SUM,
            CHEAT,
            "it signed a share of the sum that does not fit the commitments",
        ),
        (WRONG_SHARE_AND_SUM, CHEAT, "it named another sum than the one that the others opened"),
    ]


def test_an_outsiders_audit_names_a_forged_record(local, monkeypatch):
    record = Record(local.contract)
    record.sums = {1: (first := record.sums[1])}
    first.weights[0] += 1
    first.transactions[1] = first.transactions[2]
    first.agreed = first.agreed._replace(model=b"x" * 32)
    honest, other = local.parties[:2]
    record.results = {honest: record.results[other]}
    monkeypatch.setattr(audit_module, "Record", lambda *_: record)
    causes = " ".join(cause for _, _, cause in findings(local))
    for expected in (
        "the weights are not those",
        "the proof of its update's bounds is invalid",
        "the proposal is not what the members made",
        "too few members had named",
        "not over those that its posts leave in",
        "not on the data that it sealed",
    ):
        assert expected in causes


def test_a_member_opens_no_second_sum_from_one_model_over_other_contributors(tmp_path):
    def ruled(number, *keys):
        ruling = SimpleNamespace(weights=dict.fromkeys(keys, 32))
        return SimpleNamespace(record=SimpleNamespace(number=number), ruling=ruling)

    start, moved = SimpleNamespace(start=b"a model"), SimpleNamespace(start=b"another")
    with StateFolder(tmp_path) as state:
        may_open = partial(Summand._may_open, SimpleNamespace(state=state))
        assert may_open(start, ruled(1, b"a", b"b", b"c", b"d"))
        assert not may_open(moved, ruled(1, b"a", b"b", b"c"))
        assert not may_open(start, ruled(2, b"a", b"b", b"c"))
        assert may_open(start, ruled(3, b"d", b"c", b"b", b"a"))
        assert may_open(moved, ruled(4, b"a", b"b", b"c"))


def test_weights_are_capped_and_each_site_has_a_result_or_too_few(local):
    weights = local.record.sums[1].weights
    assert (weights[0], weights[SMALL], weights[CHEAT]) == (48, 12, 64)
    place = local.chain, local.address, local.parties[SMALL], local.state_path(SMALL)
    final = commands.final_model(local.project, *place)
    assert accuracy(final.module, local.manifest.data.apply(table(500, 9))) > 0.9
    assert [result.why_none for result in final.results] == [None, None, None, "too few", None]
    proved = [result.metrics["auc"] for result in final.results if result.metrics]
    assert min(proved) >= 0.85
    assert (final.metric, final.score) == ("auc", pytest.approx(sum(proved) / 4, abs=6e-4))

    page = "".join(tostring(part, "unicode") for part in commands.report_sections(*place[:2], None))
    assert (page.count(">proved<"), page.count(">too few<")) == (4, 1)
