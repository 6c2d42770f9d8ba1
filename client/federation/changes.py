"""How a federation's members and rounds have changed, for its status, its audit and its report."""

from dataclasses import dataclass
from operator import itemgetter
from typing import Any, Self

from web3.types import EventData

from covey.client.chain.connection import Chain
from covey.client.chain.logs import read_events
from covey.client.chain.manifest import describe
from covey.client.chain.membership import Attendance, Membership
from covey.client.federation.audit import CONTRACT, Audit, Finding
from covey.client.report.page import Element, section, table

_SAID = {
    "MemberAdmitted": "was admitted",
    "MemberRemoved": "was removed",
    "AttendanceSet": "{asked}",
    "KeyMoved": "moved to the key {key}",
    "RoundsOffered": "offered {rounds} added rounds",
    "RoundsAccepted": "accepted {rounds} added rounds",
    "RoundsAdded": "the added rounds are now {rounds}",
}
_ASKED = {Attendance.PRESENT: "returned", Attendance.PAUSED: "paused", Attendance.LEAVING: "left"}


@dataclass(frozen=True)
class MemberChanges:
    """The events that tell of them, in order. A federation of release 0.1.0 shows none."""

    events: list[EventData]

    @classmethod
    def read(cls, chain: Chain, address: str) -> Self:
        description, kinds = describe(chain, address), chain.contract("Federation", address).events
        if description.version == 1:
            return cls([])
        first, last = description.deployment_block, chain.head().number
        events = [one for name in _SAID for one in read_events(chain, kinds[name], first, last)]
        return cls(sorted(events, key=itemgetter("blockNumber", "transactionIndex", "logIndex")))

    def check(self, audit: Audit) -> None:
        """Add to the audit whether every member of the time accepted each added round."""
        members, accepted = set[str](), dict[str, int]()
        for event in self.events:
            arguments = event["args"]
            match event["event"]:
                case "MemberAdmitted":
                    members.add(arguments["member"])
                case "MemberRemoved":
                    members.discard(arguments["member"])
                case "RoundsAccepted":
                    accepted[arguments["member"]] = arguments["rounds"]
                case "RoundsAdded":
                    audit.checked["extensions"] = audit.checked.get("extensions", 0) + 1
                    audit.findings += (
                        Finding(None, CONTRACT, f"it added rounds that {member} had not accepted")
                        for member in sorted(members)
                        if accepted.get(member, 0) < arguments["rounds"]
                    )

    def sections(self) -> list[Element]:
        """The report's list of changes, unless there were only admissions."""
        if all(event["event"] == "MemberAdmitted" for event in self.events):
            return []
        rows = table(["Block", "Member", "Change"], map(_row, self.events))
        note = "A pause, a return or a leaving holds from the next round that opens."
        return [section("Changes of members and rounds", rows, note=note)]


def standing_facts(chain: Chain, address: str, details: dict[str, Any]) -> dict[str, Any]:
    """A status's details, with who is away, the added rounds and any open offer of more."""
    if describe(chain, address).version == 1:
        return details
    membership = Membership(chain, address)
    away, rounds = membership.away(), membership.extension()
    facts = details | {
        "paused": [member for member, asked in away.items() if asked is Attendance.PAUSED],
        "leaving": [member for member, asked in away.items() if asked is Attendance.LEAVING],
        "rounds_added": rounds.added,
    }
    if "rounds_planned" in details:
        facts["rounds_planned"] += rounds.added
    if rounds.offered > rounds.added:
        facts["rounds_offered"] = rounds.offered - rounds.added
        facts["yet_to_accept"] = membership.yet_to_accept()
    return facts


def _row(event: EventData) -> list[str]:
    arguments, name = event["args"], event["event"]
    said = _SAID[name].format(**arguments, asked=_ASKED[arguments.get("attendance", 0)])
    who = arguments.get("member", "the organizer" if name == "RoundsOffered" else "")
    return [f"{event['blockNumber']:,}", who, said]
