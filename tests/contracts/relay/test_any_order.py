"""A stateful property test: any account calls anything, and a model says what must happen."""

import random
from collections import Counter

import pytest
from eth_utils import keccak

from covey.client.relay.audit import audit
from covey.client.relay.draw import committee_of, to_words
from covey.client.relay.moment import NO_HASH, RelayPhase
from covey.client.relay.sums import SumOutcome
from covey.coalition.voting.calibration import bar_for
from covey.coalition.voting.rule import Rule
from covey.coalition.voting.verdict import accepts
from tests.contracts.relay.driver import CIRCUIT, INITIAL, NO, SALT, YES
from tests.contracts.relay.test_sums import COMMITMENT, DATA, PROOF, enrol
from tests.contracts.roll import ATTENDANCE, ROLL_CALLS, WALKS, Keys, Roll

STEPS, FORBIDDEN_PER_STEP = 70, 3
ROUNDS, TRIES, COMMITTEE, PATIENCE = 5, 2, 3, 2
PHASE_OF = {
    "propose": RelayPhase.PROPOSE,
    "pass": RelayPhase.PROPOSE,
    "commit": RelayPhase.COMMIT,
    "sitOut": RelayPhase.COMMIT,
    "check": RelayPhase.CHECK,
    "vouch": RelayPhase.VOUCH,
    "add": RelayPhase.ADD,
    "postTicket": RelayPhase.DRAW,
    "sealVote": RelayPhase.SEAL,
    "revealVote": RelayPhase.REVEAL,
    "reportCollected": RelayPhase.COLLECT,
    "proveResult": RelayPhase.PROVE,
    "withholdResult": RelayPhase.PROVE,
}
RARITY = {"pass": 0.25, "admit": 0.6, "remove": 0.2, "advance": 0.3}
RARITY |= {"sitOut": 0.1, "offerRounds": 0.15, "acceptRounds": 0.4, "return": 0.1}
RARITY |= {"pause": 0.02, "leave": 0.01}
CALLS = [*PHASE_OF, *ROLL_CALLS, "openRound", "advance", "admit", "remove"]
FUNCTIONS = dict.fromkeys(ATTENDANCE, "setAttendance")
OUTCOMES = [*[SumOutcome(b"a" * 32, b"c" * 32, 0b11111, True)] * 4, SumOutcome()]
OUTCOMES.append(OUTCOMES[0]._replace(model=b"b" * 32))


class Model:
    """The protocol as docs/relay.md tells it."""

    def __init__(self, organizer, members):
        self.organizer, self.members = organizer, list(members)
        self.round, self.attempt, self.place, self.quiet = 1, 0, 0, 0
        self.model, self.verdicts, self.roll = INITIAL, [], Roll(organizer)
        self.start(RelayPhase.OPEN, [])

    @property
    def present(self):
        return set(self.members) - self.roll.away

    def start(self, phase, awaited):
        self.phase, self.awaited, self.acted, self.overdue = phase, set(awaited), {}, False

    def allows(self, name, caller, subject):
        if name == "advance":
            return self.overdue
        if name in ROLL_CALLS:
            return self.roll.allows(name, caller, self.members, self.phase >= RelayPhase.COLLECT)
        if name in PHASE_OF:
            return self.phase is PHASE_OF[name] and caller in self.awaited and not self.overdue
        fitting = name == "openRound" or (subject in self.members) == (name == "remove")
        return self.phase is RelayPhase.OPEN and caller == self.organizer and fitting

    def apply(self, name, caller, subject, value):
        if name in ROLL_CALLS:
            self.roll.apply(name, caller, self.members)
        elif name == "admit":
            self.members.append(subject)
        elif name == "remove":
            self.members[self.members.index(subject)] = self.members[-1]
            self.members.pop()
            self.roll.asked.discard(subject)
        elif name == "propose":
            self.quiet = 0
            self.put_to_vote(value)
        elif name in ("openRound", "advance", "pass"):
            self.end_phase()
        else:
            self.awaited.remove(caller)
            self.acted[caller] = value
            if not self.awaited:
                self.end_phase()

    def put_to_vote(self, proposal):
        self.proposal, drawing = proposal, self.attempt == 1 and len(self.validators) > COMMITTEE
        self.start(RelayPhase.DRAW if drawing else RelayPhase.SEAL, self.validators)

    def open_round(self):
        order = self.members[self.place :] + self.members[: self.place]
        self.partner = next(member for member in order if member in self.present)
        self.place = self.members.index(self.partner) + 1
        self.validators = self.present - {self.partner}
        self.next_try()

    def end_phase(self):
        quorum = 3 * len(self.acted) >= 2 * (len(self.acted) + len(self.awaited))
        match self.phase:
            case RelayPhase.OPEN:
                self.roll.call()
                self.open_round()
                self.seats = min(len(self.validators), COMMITTEE)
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
            case RelayPhase.COLLECT | RelayPhase.PROVE:
                self.start(RelayPhase.FINISHED, [])
            case _:
                self.decide(list(self.acted.values()) if self.phase is RelayPhase.REVEAL else [])

    def decide(self, votes):
        self.verdicts.append(accepts(bar_for(Rule(committee=COMMITTEE), self.seats), votes))
        if self.verdicts[-1]:
            self.model = self.proposal
        self.after_verdict(self.verdicts[-1])

    def after_verdict(self, accepted):
        (self.end_turn if accepted or self.attempt == TRIES else self.next_try)()

    def is_spent(self):
        return self.quiet >= len(self.members)

    def next_try(self):
        self.attempt += 1
        self.start(RelayPhase.PROPOSE, [self.partner])

    def end_turn(self):
        self.attempt = 0
        if self.round == ROUNDS + self.roll.added or self.is_spent():
            self.roll.call()
            self.start(RelayPhase.COLLECT, self.present)
        else:
            self.round += 1
            self.start(RelayPhase.OPEN, [])


class ModelOfSums(Model):
    """With three to five members, one may collude. `quiet` counts the rounds without a gain."""

    def open_round(self):
        self.attempt, self.quiet, self.validators = 1, self.quiet + 1, self.present
        self.start(RelayPhase.COMMIT, self.present)

    def end_phase(self):
        posts, needed = [*self.acted.values()], len(self.members) - 1
        match self.phase:
            case RelayPhase.COMMIT:
                self.dealers = [member for member, dealt in self.acted.items() if dealt]
                self.go_on(len(self.dealers) >= max(needed, 3), RelayPhase.CHECK)
            case RelayPhase.CHECK:
                self.go_on(len(posts) >= needed, RelayPhase.VOUCH if any(posts) else RelayPhase.ADD)
            case RelayPhase.VOUCH:
                self.start(RelayPhase.ADD, self.dealers)
            case RelayPhase.ADD:
                seconded = (one for at, one in enumerate(posts) if one in posts[:at])
                agreed = next((one for one in seconded if one != SumOutcome()), None)
                self.put_to_vote(agreed.model) if agreed else self.end_turn()
            case RelayPhase.COLLECT if 3 * posts.count(keccak(COMMITMENT)) >= 2 * len(self.members):
                self.start(
                    RelayPhase.PROVE, [one for one, named in self.acted.items() if any(named)]
                )
            case _:
                super().end_phase()

    def go_on(self, are_enough, phase):
        self.start(phase, self.dealers) if are_enough else self.end_turn()

    def after_verdict(self, accepted):
        self.quiet *= not accepted
        self.end_turn()

    def is_spent(self):
        return self.quiet >= PATIENCE


class Walk:
    def __init__(self, relay, kind, seed):
        self.relay, self.random = relay, random.Random(seed)
        self.keys, self.made = Keys(relay), Counter()
        self.accounts = {a.address: a for a in (relay.organizer, relay.outsider, *relay.members)}
        self.model = kind(relay.organizer.address, [member.address for member in relay.members])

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
        if name in ROLL_CALLS:
            return model.roll.arguments(name), None
        named = [NO_HASH, *[keccak(COMMITMENT)] * 5] if type(model) is ModelOfSums else [NO_HASH]
        if posts := {"check": [b""] * 4 + [b"?"], "add": OUTCOMES, "reportCollected": named}.get(
            name
        ):
            post = self.random.choice(posts)
            return (model.round, post), post
        fixed = {"pass": turn, "advance": (*turn, int(model.phase))}
        fixed |= {"admit": ([subject],), "remove": (subject,)}
        fixed |= {
            "commit": (model.round, CIRCUIT, COMMITMENT, b"", PROOF),
            "vouch": (model.round, 1),
        }
        fixed |= {"proveResult": (model.round, CIRCUIT, COMMITMENT, DATA, b"", PROOF)}
        return fixed.get(name, (model.round,)), name == "commit"

    def calls(self, allowed):
        subject = self.random.choice(self.relay.members).address
        every = [(name, caller, subject) for name in CALLS for caller in self.accounts]
        return [call for call in every if self.model.allows(*call) == allowed]

    def make(self, call):
        name, caller, _ = call
        arguments, value = self.arguments(*call)
        if name not in ("admit", "remove", *ROLL_CALLS):
            stale = (arguments[0] - 1, *arguments[1:])
            assert self.relay.refusal(name, *stale, by=self.keys.of(caller)) == "WrongStep", call
        self.keys.send(FUNCTIONS.get(name, name), arguments, caller, name == "advance")
        self.made[name] += 1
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

    def leaves_enough(self, call):
        """Three stay, and at most one is away, so every round can open."""
        asked = self.model.roll.asked
        if call[0] in ("pause", "leave") and asked:
            return call[1] in asked
        return (
            call[0] not in ("pause", "leave", "remove") or len(self.model.members) - len(asked) > 3
        )

    def step(self):
        if self.random.random() < 0.05:
            self.pass_deadline()
        forbidden = self.calls(allowed=False)
        timely = [call for call in forbidden if PHASE_OF.get(call[0]) is self.model.phase]
        for call in self.random.sample(forbidden, FORBIDDEN_PER_STEP) + self.random.sample(
            timely, min(1, len(timely))
        ):
            function, key = FUNCTIONS.get(call[0], call[0]), self.keys.of(call[1])
            assert self.relay.refusal(function, *self.arguments(*call)[0], by=key), call
        if self.keys.spare and self.random.random() < 0.04:
            self.keys.move(self.random.choice(self.model.members))
            self.made["succeed"] += 1
        useful = (
            call for call in self.calls(allowed=True) if not self.model.roll.is_idle(*call[:2])
        )
        if allowed := [*filter(self.leaves_enough, useful)]:
            self.make(*self.random.choices(allowed, [RARITY.get(call[0], 1) for call in allowed]))


@pytest.fixture(scope="module")
def relays(deploy):
    terms = {"keys": True, "committee": COMMITTEE, "rounds": ROUNDS, "tries": TRIES}
    of_sums = deploy(5, partners="all", circuits=True, patience=PATIENCE, **terms)
    for member in of_sums.members:
        enrol(of_sums, member)
    return {Model: deploy(5, **terms), ModelOfSums: of_sums}


@pytest.mark.parametrize("seed", range(WALKS))
def test_the_contract_follows_the_model_and_nobody_can_stall_it(relays, fn_isolation, seed):
    kind = [Model, ModelOfSums][seed % 2]
    walk = Walk(prepared := relays[kind], kind, seed)
    for _ in range(STEPS):
        walk.step()
    while walk.model.phase is not RelayPhase.FINISHED:
        walk.pass_deadline()
        walk.make(("advance", prepared.outsider.address, None))
    assert prepared.verdicts() == walk.model.verdicts
    print("calls:", dict(walk.made))
    if kind is ModelOfSums:  # An audit would rightly find the made-up posts false.
        return
    result = audit(prepared.client.chain, prepared.client.address)
    assert result.checked["verdicts"] == len(walk.model.verdicts)
    # Brownie's build need not have the bytes of the shipped one, which the audit would remark on.
    assert [finding for finding in result.findings if finding.round is not None] == []
