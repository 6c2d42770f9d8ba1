"""What the random walks of both aggregators share: pauses, new keys and added rounds."""

import os

import brownie

from covey.client.chain.membership import Attendance

WALKS = int(os.environ.get("COVEY_WALKS", "2"))
ATTENDANCE = {"pause": Attendance.PAUSED, "leave": Attendance.LEAVING, "return": Attendance.PRESENT}
ROLL_CALLS = [*ATTENDANCE, "offerRounds", "acceptRounds"]


class Roll:
    """As docs/members.md tells it. Those who have `asked` are `away` from the next round on."""

    def __init__(self, organizer):
        self.organizer, self.asked, self.away = organizer, set(), set()
        self.added, self.offered, self.accepted = 0, 0, {}

    def allows(self, name, caller, members, is_closing):
        if name == "offerRounds":
            return caller == self.organizer and not is_closing
        is_open = self.offered > self.added and not is_closing
        return caller in members and (name in ATTENDANCE or is_open)

    def is_idle(self, name, caller):
        """Whether the call would change nothing. A walk that made all those would go nowhere."""
        if name == "return":
            return caller not in self.asked
        return name == "acceptRounds" and self.accepted.get(caller) == self.offered

    def arguments(self, name):
        rounds = {"offerRounds": self.added + 1, "acceptRounds": self.offered}
        return (int(ATTENDANCE[name]) if name in ATTENDANCE else rounds[name],)

    def apply(self, name, caller, members):
        if name in ATTENDANCE:
            (self.asked.discard if name == "return" else self.asked.add)(caller)
            return
        if name == "offerRounds":
            self.offered = self.added + 1
        else:
            self.accepted[caller] = self.offered
        if all(self.accepted.get(member) == self.offered for member in members):
            self.added = self.offered

    def call(self):
        self.away = set(self.asked)


class Keys:
    """Sends each account's calls from the key that speaks for it now."""

    def __init__(self, driver):
        self.driver, self.spare, self.held = driver, list(brownie.accounts[6:9]), {}

    def of(self, account):
        return self.held.get(account, [account])[-1]

    def move(self, member):
        old, new = self.of(member), self.spare.pop()
        assert self.driver.refusal("succeed", old, b"q" * 32, by=new) == "NotSuccessor"
        self.driver.send("nameSuccessor", new, by=old)
        self.driver.send("succeed", old, b"q" * 32, by=new)
        self.held[member] = old, new

    def send(self, function, arguments, by, is_open_to_all=False):
        if by in self.held and not is_open_to_all:
            assert self.driver.refusal(function, *arguments, by=self.held[by][0]) == "KeyRetired"
        return self.driver.send(function, *arguments, by=self.of(by))
