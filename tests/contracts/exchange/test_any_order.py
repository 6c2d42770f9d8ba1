"""A stateful property test: any account calls anything, and a model says what must happen."""

import random
from collections import Counter

import pytest
from eth_utils import keccak

from covey.client.exchange.contract import GAME_GAS
from covey.client.exchange.records import ExchangePhase, Stage
from covey.client.exchange.terms import SliceLayout
from tests.contracts.exchange.driver import PIN, PROOF, falsified
from tests.contracts.exchange.terms import TERMS
from tests.contracts.exchange.test_slices import FIRST, SLICE_CIRCUIT
from tests.contracts.roll import ATTENDANCE, ROLL_CALLS, WALKS, Keys, Roll

STEPS = 70
TRIES_PER_STEP = 3
# Each step's phase, the stages from which it may be taken, and the stage to which it leads.
PARTY_STEPS = {
    "commit": (ExchangePhase.COMMIT, {Stage.ABSENT}, Stage.COMMITTED),
    "acknowledge": (ExchangePhase.PROVE, {Stage.COMMITTED}, Stage.ACKNOWLEDGED),
    "prove": (ExchangePhase.PROVE, {Stage.COMMITTED, Stage.ACKNOWLEDGED}, Stage.PENDING),
    "proveFalsely": (ExchangePhase.PROVE, {Stage.COMMITTED, Stage.ACKNOWLEDGED}, Stage.PENDING),
    "proveSlice": (ExchangePhase.PROVE, {Stage.COMMITTED, Stage.ACKNOWLEDGED}, None),
    "reportMerged": (ExchangePhase.EXCHANGE, {Stage.PROVED}, Stage.MERGED),
}
ORGANIZER_STEPS = {
    "open": ExchangePhase.OPEN,
    "postBatch": ExchangePhase.CHALLENGE,
    "admit": ExchangePhase.OPEN,
    "remove": ExchangePhase.OPEN,
    "setGraph": ExchangePhase.OPEN,
}
CHECKS = ("checkOne", "checkAllAndPlay")
CALLS = [*PARTY_STEPS, *ORGANIZER_STEPS, *CHECKS, *ROLL_CALLS, "partition", "register", "advance"]
FUNCTIONS = {"proveFalsely": "prove", **dict.fromkeys(CHECKS, "checkProofs")}
FUNCTIONS |= dict.fromkeys(ATTENDANCE, "setAttendance")
MEMBERSHIP = ("admit", "remove", "setGraph")


class Model:
    """The protocol as docs/protocol.md tells it."""

    def __init__(self, organizer, parties, slices):
        self.organizer, self.registered = organizer, set(parties)
        self.stages = dict.fromkeys(parties, Stage.ABSENT)
        self.round, self.phase, self.completed, self.missed = 1, ExchangePhase.OPEN, 0, 0
        self.overdue = self.graph_outdated = False
        self.batches_left, self.closing = TERMS.rounds + 2, False
        self.holders, self.liars, self.late = set(), set(), False
        self.roll, self.slices, self.carries = Roll(organizer), slices, Counter()

    @property
    def are_too_many_away(self):
        return bool(self.roll.asked) and len(self.stages) < len(self.roll.asked) + 2

    @property
    def timed(self):
        untimed = (ExchangePhase.FINISHED, ExchangePhase.HALTED)
        return self.phase not in untimed and (self.round, self.phase) != (1, ExchangePhase.OPEN)

    def checked_by(self, name, subject):
        """The subject alone, or with all whose proofs are pending."""
        pending = (party for party, stage in self.stages.items() if stage == Stage.PENDING)
        return [subject, *(pending if name == "checkAllAndPlay" else ())]

    def allows(self, name, caller, subject):
        if name in CHECKS:
            are_true = all(
                self.stages.get(party) in (Stage.PENDING, Stage.PROVED) and party not in self.liars
                for party in self.checked_by(name, subject)
            )
            return self.phase == ExchangePhase.PROVE and are_true and not self.overdue
        if name == "advance":
            return self.overdue
        if name == "register":
            return caller in self.stages
        if name in ROLL_CALLS:
            is_closing = self.closing or self.phase >= ExchangePhase.FINISHED
            return self.roll.allows(name, caller, self.stages, is_closing)
        if name in ORGANIZER_STEPS:
            ready = {
                "open": not self.graph_outdated and not self.are_too_many_away,
                "admit": subject not in self.stages,
                "remove": subject in self.stages,
                "setGraph": bool(self.stages),
            }.get(name, True)
            in_time = name in MEMBERSHIP or not self.overdue
            return (
                caller == self.organizer
                and self.phase == ORGANIZER_STEPS[name]
                and ready
                and in_time
            )
        if name == "partition":
            return self.phase == ExchangePhase.PARTITION and not self.overdue
        if name == "proveFalsely" and self.late:
            return False
        phase, stages, _ = PARTY_STEPS[name]
        due = self.stages.get(caller) in stages and caller in self.registered
        has_slices = self.carries[caller] == self.slices
        fits = {"prove": has_slices, "proveFalsely": has_slices, "proveSlice": self.slices > 0}
        is_due = due and caller not in self.roll.away and fits.get(name, True)
        return self.phase == phase and is_due and not self.overdue

    def apply(self, name, caller, subject):
        if name in MEMBERSHIP:
            self.change_members(name, subject)
        elif name == "register":
            self.registered.add(caller)
        elif name in ROLL_CALLS:
            self.change_roll(name, caller)
        elif name == "proveSlice":
            self.carries[caller] = self.carries[caller] % self.slices + 1
        elif name in PARTY_STEPS:
            self.take_step(name, caller)
        elif name in CHECKS:
            self.check(self.checked_by(name, subject), and_play=name == "checkAllAndPlay")
        elif name == "advance" and self.phase in ORGANIZER_STEPS.values():
            self.void(charged=self.phase != ExchangePhase.OPEN or not self.are_too_many_away)
        elif name == "advance" and self.phase == ExchangePhase.PARTITION:
            self.void()
        else:
            self.end_phase()

    def take_step(self, name, caller):
        _, awaited, self.stages[caller] = PARTY_STEPS[name]
        if name == "acknowledge":
            self.holders.add(caller)
        elif name == "proveFalsely":
            self.liars.add(caller)
        elif name == "prove":
            self.check([caller] if self.late else [], and_play=False)
        elif awaited.isdisjoint(self.stages[one] for one in self.stages.keys() - self.roll.away):
            self.end_phase()

    def change_roll(self, name, party):
        if name in ATTENDANCE and self.phase == ExchangePhase.OPEN and self.are_too_many_away:
            self.overdue = False
        before = self.roll.added
        self.roll.apply(name, party, self.stages)
        self.batches_left += self.roll.added - before

    def check(self, parties, and_play):
        self.stages |= dict.fromkeys(parties, Stage.PROVED)
        self.holders.update(parties)
        if set(self.stages.values()) <= {Stage.ABSENT, Stage.PROVED}:
            self.end_phase()
            if and_play and self.phase == ExchangePhase.PARTITION:
                self.end_phase()

    def change_members(self, name, subject):
        self.graph_outdated = name != "setGraph"
        if name == "admit":
            self.stages[subject] = Stage.ABSENT
        elif name == "remove":
            del self.stages[subject]
            self.registered.discard(subject)
            self.roll.asked.discard(subject)

    def end_phase(self):
        holding = len(self.holders)
        committed, proved = (
            sum(stage >= least for stage in self.stages.values())
            for least in (Stage.COMMITTED, Stage.PROVED)
        )
        if self.phase == ExchangePhase.OPEN:
            self.roll.call()
            are_played = self.completed == TERMS.rounds + self.roll.added
            self.closing = are_played or self.batches_left == 1
        self.batches_left -= self.phase == ExchangePhase.CHALLENGE
        if self.phase == ExchangePhase.PROVE and holding / committed < 2 / 3:
            self.void(charged=committed > 2 or (committed, holding) == (2, 0))
        elif {ExchangePhase.COMMIT: committed, ExchangePhase.PROVE: proved}.get(self.phase) == 0:
            self.void()
        elif self.phase == (ExchangePhase.PROVE if self.closing else ExchangePhase.EXCHANGE):
            self.completed, self.missed = self.completed + 1, 0
            self.end_round(ExchangePhase.FINISHED if self.closing else ExchangePhase.OPEN)
        else:
            self.phase, self.overdue = ExchangePhase(self.phase + 1), False

    def void(self, charged=False):
        self.missed += charged
        halts = self.missed == 3 or not self.batches_left
        self.end_round(ExchangePhase.HALTED if halts else ExchangePhase.OPEN)

    def end_round(self, phase):
        self.phase, self.overdue = phase, False
        if phase == ExchangePhase.OPEN:
            self.round += 1
            self.holders, self.liars, self.late = set(), set(), False
            self.carries, self.closing = Counter(), False
            self.stages = dict.fromkeys(self.stages, Stage.ABSENT)


class Walk:
    def __init__(self, federation, seed):
        self.federation, self.random = federation, random.Random(seed)
        self.model = Model(federation.organizer, federation.parties, federation.terms.slices.count)
        self.keys, self.made = Keys(federation), Counter()
        self.accounts = [federation.organizer, *federation.parties, federation.outsider]

    def arguments(self, name, caller, subject):
        if name == "setGraph":
            return (self.federation.graph(len(self.model.stages)),)
        if name in CHECKS:
            budget = GAME_GAS if name == "checkAllAndPlay" else 0
            parties = self.model.checked_by(name, subject)
            return self.federation.check_of(parties, budget, self.model.round)
        if name == "proveFalsely":
            return falsified(self.arguments("prove", caller, subject))
        if name in ROLL_CALLS:
            return self.model.roll.arguments(name)
        if name in ("prove", "proveSlice"):
            number, model, batch, *rest = self.federation.arguments(
                "prove", self.model.round, caller
            )
            if name == "prove":
                return number, model, batch + FIRST * self.model.slices, *rest
            done = self.model.carries[caller] % (self.model.slices or 1)
            return number, model, batch + FIRST * done, FIRST, PROOF, done
        fixed = {
            "admit": ([subject],),
            "remove": (subject,),
            "register": (PIN, "host:1"),
            "advance": (self.model.round, self.model.phase),
        }
        return fixed.get(name) or self.federation.arguments(name, self.model.round, caller)

    def calls(self, allowed):
        return [
            (name, caller, subject)
            for name in CALLS
            for caller in self.accounts
            for subject in self.accounts
            if self.model.allows(name, caller, subject) == allowed
        ]

    def try_forbidden_calls(self):
        """Half are drawn from the steps of this phase, where only a detail forbids them."""
        forbidden = self.calls(allowed=False)
        phases = ORGANIZER_STEPS | {name: phase for name, (phase, *_) in PARTY_STEPS.items()}
        phases |= dict.fromkeys(CHECKS, ExchangePhase.PROVE)
        near = [call for call in forbidden if phases.get(call[0]) == self.model.phase]
        for _ in range(TRIES_PER_STEP):
            call = self.random.choice(self.random.choice([near or forbidden, forbidden]))
            function = FUNCTIONS.get(call[0], call[0])
            error = self.federation.refusal(
                function, *self.arguments(*call), by=self.keys.of(call[1])
            )
            assert error in self.federation.errors, call

    def make(self, call):
        action, caller, _ = call
        is_open_to_all = action in (*CHECKS, "partition", "advance")
        self.keys.send(FUNCTIONS.get(action, action), self.arguments(*call), caller, is_open_to_all)
        self.made[action] += 1
        self.model.apply(*call)
        status, model = self.federation.status, self.model
        for name in (
            "round",
            "phase",
            "completed",
            "missed",
            "batches_left",
            "overdue",
            "graph_outdated",
        ):
            assert getattr(status, name) == getattr(model, name), (name, call)
        assert status.stages.keys() == {party.address for party in model.stages}
        if model.phase != ExchangePhase.OPEN and model.phase < ExchangePhase.FINISHED:
            stages = model.stages | dict.fromkeys(model.roll.away, Stage.AWAY)
            assert status.stages == {party.address: stage for party, stage in stages.items()}

    def pass_deadline(self):
        if self.model.timed and not self.model.overdue:
            self.federation.pass_deadline()
            self.model.overdue = True

    def step(self):
        if self.random.random() < 0.05:
            self.pass_deadline()
        elif self.model.phase == ExchangePhase.PROVE and self.random.random() < 0.15:
            self.federation.reach_last_quarter()
            self.model.late = True
        self.try_forbidden_calls()
        party = self.random.choice(self.federation.parties)
        if self.keys.spare and party in self.model.stages and self.random.random() < 0.04:
            self.keys.move(party)
            self.made["succeed"] += 1
        allowed = [one for one in self.calls(allowed=True) if not self.model.roll.is_idle(*one[:2])]
        rarity = {"register": 0.01, "remove": 0.1, "admit": 0.2, "proveFalsely": 0.15}
        rarity |= dict.fromkeys(CHECKS, 0.2) | {"prove": 3, "acknowledge": 0.3}
        rarity |= {
            "pause": 0.02,
            "leave": 0.01,
            "return": 0.1,
            "offerRounds": 0.1,
            "acceptRounds": 0.3,
        }
        if allowed:
            self.make(*self.random.choices(allowed, [rarity.get(call[0], 1) for call in allowed]))

    def finish_as_outsider(self):
        """Only a federation with too many away waits without end, so they come back first."""
        outsider = self.federation.outsider
        for party in [party for party in self.model.stages if party in self.model.roll.asked]:
            self.make(("return", party, party))
        while self.model.phase < ExchangePhase.FINISHED:
            self.pass_deadline()
            useful = [
                (name, caller, subject)
                for name, caller, subject in self.calls(allowed=True)
                if caller == outsider and name in ("advance", "partition")
            ]
            self.make(self.random.choice(useful))


@pytest.fixture(scope="module")
def sliced(deploy):
    federation = deploy(slices=SliceLayout(2, 4, len(FIRST), keccak(SLICE_CIRCUIT)))
    federation.send("storeCircuit", SLICE_CIRCUIT)
    return federation.prepare()


@pytest.mark.parametrize("seed", range(WALKS))
def test_the_contract_follows_the_model_and_nobody_can_stall_it(sliced, federation, seed):
    walk = Walk([federation, sliced][seed % 2], seed)
    for _ in range(STEPS):
        walk.step()
    while walk.model.round == 1:
        walk.step()
    walk.finish_as_outsider()
    assert walk.federation.status.over
    print("calls:", dict(walk.made))
