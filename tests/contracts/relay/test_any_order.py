"""A stateful property test: any account calls anything, and a model says what must happen."""

import os
import random

import pytest

from covey.client.relay.audit import audit
from covey.client.relay.draw import committee_of, to_words
from covey.client.relay.moment import NO_HASH, RelayPhase
from covey.coalition.voting.calibration import bar_for
from covey.coalition.voting.rule import Rule
from covey.coalition.voting.verdict import accepts
from tests.contracts.relay.driver import INITIAL, NO, SALT, YES

WALKS = int(os.environ.get("COVEY_WALKS", "2"))
STEPS, FORBIDDEN_PER_STEP = 70, 3
ROUNDS, TRIES, COMMITTEE = 7, 2, 3
PHASE_OF = {
    "propose": RelayPhase.PROPOSE,
    "pass": RelayPhase.PROPOSE,
    "postTicket": RelayPhase.DRAW,
    "sealVote": RelayPhase.SEAL,
    "revealVote": RelayPhase.REVEAL,
    "reportCollected": RelayPhase.COLLECT,
}
RARITY = {"pass": 0.25, "admit": 0.6, "remove": 0.2, "advance": 0.3}
CALLS = [*PHASE_OF, "openRound", "advance", "admit", "remove"]


class Model:
    """The protocol as docs/relay.md tells it."""

    def __init__(self, organizer, members):
        self.organizer, self.members = organizer, list(members)
        self.round, self.attempt, self.place, self.quiet = 1, 0, 0, 0
        self.model, self.verdicts = INITIAL, []
        self.start(RelayPhase.OPEN, [])

    def start(self, phase, awaited):
        self.phase, self.awaited, self.acted, self.overdue = phase, set(awaited), {}, False

    def allows(self, name, caller, subject):
        if name == "advance":
            return self.overdue
        if name in PHASE_OF:
            return self.phase is PHASE_OF[name] and caller in self.awaited and not self.overdue
        fitting = name == "openRound" or (subject in self.members) == (name == "remove")
        return self.phase is RelayPhase.OPEN and caller == self.organizer and fitting

    def apply(self, name, caller, subject, value):
        if name == "admit":
            self.members.append(subject)
        elif name == "remove":
            self.members[self.members.index(subject)] = self.members[-1]
            self.members.pop()
        elif name == "propose":
            self.proposal, self.quiet = value, 0
            drawing = self.attempt == 1 and len(self.validators) > COMMITTEE
            self.start(RelayPhase.DRAW if drawing else RelayPhase.SEAL, self.validators)
        elif name in ("openRound", "advance", "pass"):
            self.end_phase()
        else:
            self.awaited.remove(caller)
            self.acted[caller] = value
            if not self.awaited:
                self.end_phase()

    def end_phase(self):
        quorum = 3 * len(self.acted) >= 2 * (len(self.acted) + len(self.awaited))
        match self.phase:
            case RelayPhase.OPEN:
                self.place = self.place if self.place < len(self.members) else 0
                self.partner = self.members[self.place]
                self.place += 1
                self.validators = set(self.members) - {self.partner}
                self.next_try()
            case RelayPhase.PROPOSE:
                self.quiet += self.attempt == 1
                self.end_turn()
            case RelayPhase.DRAW if quorum:
                self.validators = committee_of(self.acted, COMMITTEE)
                self.start(RelayPhase.SEAL, self.validators)
            case RelayPhase.DRAW:
                self.verdicts.append(False)
                self.end_turn()
            case RelayPhase.SEAL if quorum:
                self.sealed = self.acted
                self.start(RelayPhase.REVEAL, self.sealed)
            case RelayPhase.COLLECT:
                self.start(RelayPhase.FINISHED, [])
            case _:
                self.decide(list(self.acted.values()) if self.phase is RelayPhase.REVEAL else [])

    def decide(self, votes):
        size = min(len(self.members) - 1, COMMITTEE)
        self.verdicts.append(accepts(bar_for(Rule(committee=COMMITTEE), size), votes))
        if self.verdicts[-1]:
            self.model = self.proposal
        (self.end_turn if self.verdicts[-1] or self.attempt == TRIES else self.next_try)()

    def next_try(self):
        self.attempt += 1
        self.start(RelayPhase.PROPOSE, [self.partner])

    def end_turn(self):
        self.attempt = 0
        if self.round == ROUNDS or self.quiet >= len(self.members):
            self.start(RelayPhase.COLLECT, self.members)
        else:
            self.round += 1
            self.start(RelayPhase.OPEN, [])


class Walk:
    def __init__(self, relay, seed):
        self.relay, self.random = relay, random.Random(seed)
        self.accounts = {a.address: a for a in (relay.organizer, relay.outsider, *relay.members)}
        self.model = Model(relay.organizer.address, [member.address for member in relay.members])

    def arguments(self, name, caller, subject):
        """The call's arguments, and what they mean to the model."""
        model, account = self.model, self.accounts[caller]
        turn = (model.round, model.attempt)
        if name == "propose":
            proposal = self.random.randbytes(32)
            return (*turn, proposal), proposal
        if name == "postTicket":
            signature = self.relay.signature(account, model.round)
            return (model.round, to_words(signature)), signature
        if name == "sealVote":
            vote = self.random.choice([YES, YES, NO])
            return (*turn, self.relay.seal_of(account, vote)), vote
        if name == "revealVote":
            vote = getattr(model, "sealed", {}).get(caller, YES)
            return (*turn, vote, SALT), vote
        fixed = {"pass": turn, "advance": (*turn, int(model.phase))}
        fixed |= {"admit": ([subject],), "remove": (subject,)}
        fixed |= {"reportCollected": (model.round, NO_HASH)}
        return fixed.get(name, (model.round,)), None

    def calls(self, allowed):
        subject = self.random.choice(self.relay.members).address
        every = [(name, caller, subject) for name in CALLS for caller in self.accounts]
        return [call for call in every if self.model.allows(*call) == allowed]

    def make(self, call):
        name, caller, _ = call
        arguments, value = self.arguments(*call)
        if name not in ("admit", "remove"):
            stale = (arguments[0] - 1, *arguments[1:])
            assert self.relay.refusal(name, *stale, by=caller) == "WrongStep", call
        self.relay.send(name, *arguments, by=caller)
        self.model.apply(*call, value)
        model, status = self.model, self.relay.client.status()
        assert (status.moment, status.model) == (
            (model.round, model.attempt, model.phase),
            model.model,
        )

    def pass_deadline(self):
        if self.relay.client.status().deadline:
            self.relay.pass_deadline()
            self.model.overdue = True

    def step(self):
        if self.random.random() < 0.08:
            self.pass_deadline()
        forbidden = self.calls(allowed=False)
        timely = [call for call in forbidden if PHASE_OF.get(call[0]) is self.model.phase]
        for call in self.random.sample(forbidden, FORBIDDEN_PER_STEP) + self.random.sample(
            timely, min(1, len(timely))
        ):
            assert self.relay.refusal(call[0], *self.arguments(*call)[0], by=call[1]), call
        allowed = self.calls(allowed=True)
        if len(self.model.members) <= 3:
            allowed = [call for call in allowed if call[0] != "remove"]
        if allowed:
            self.make(*self.random.choices(allowed, [RARITY.get(call[0], 1) for call in allowed]))


@pytest.fixture(scope="module")
def prepared(deploy):
    return deploy(5, keys=True, committee=COMMITTEE, rounds=ROUNDS, tries=TRIES)


@pytest.mark.parametrize("seed", range(WALKS))
def test_the_contract_follows_the_model_and_nobody_can_stall_it(prepared, fn_isolation, seed):
    walk = Walk(prepared, seed)
    for _ in range(STEPS):
        walk.step()
    while walk.model.phase is not RelayPhase.FINISHED:
        walk.pass_deadline()
        walk.make(("advance", prepared.outsider.address, None))
    assert prepared.verdicts() == walk.model.verdicts
    result = audit(prepared.client.chain, prepared.client.address)
    assert result.checked["verdicts"] == len(walk.model.verdicts)
    # Brownie's build need not have the bytes of the shipped one, which the audit would remark on.
    assert [finding for finding in result.findings if finding.round is not None] == []
