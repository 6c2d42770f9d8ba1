"""How a member is reached: at an endpoint of its own, at the meeting point, or both."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from covey.client.base.settings import InvalidConfig
from covey.client.chain.connection import Chain
from covey.client.chain.errors import RpcRefused
from covey.client.peers.endpoint import ANY_HOST, AT_THE_MEETING_POINT, THIS_HOST, host_and_port
from covey.client.peers.meeting_place import MeetingPlace
from covey.client.peers.meeting_wire import HAS_MEETING_POINT
from covey.client.project.config import PartySettings
from covey.client.project.folder import Project


def meeting_place(project: Project, chain: Chain) -> MeetingPlace | None:
    """The meeting point at `meeting.url`, or else the one that is part of `covey chain`."""
    if url := project.config.meeting.url:
        return MeetingPlace(url, project.deployment().meeting_authority)
    with suppress(RpcRefused):
        if chain.is_local and chain.rpc.ask(HAS_MEETING_POINT):
            return MeetingPlace(project.config.chain.url)
    return None


@dataclass(frozen=True)
class Reach:
    """A party's ways in. With no `host`, it opens no port."""

    settings: PartySettings
    place: MeetingPlace | None
    host: str | None
    port: int

    @classmethod
    def of(cls, project: Project, chain: Chain) -> Self:
        config, settings = project.config, project.config.party
        place = meeting_place(project, chain)
        host, port = host_and_port(settings.listen)
        if settings.endpoint is None:
            has_other_machines = config.chain.is_remote or config.meeting.url is not None
            is_hidden = has_other_machines and host in THIS_HOST
            if is_hidden and place:
                return cls(settings, place, None, 0)
            if is_hidden or host in ANY_HOST:
                raise InvalidConfig(
                    f"other machines cannot call {settings.listen}: set meeting.url and leave "
                    "party.listen out, or set party.listen, and party.endpoint to the HOST:PORT at "
                    "which they reach it"
                )
        return cls(settings, place, host, port)

    def endpoint(self, port: int) -> str:
        """What goes on chain, for a party that listens on `port`."""
        if self.host is None:
            return AT_THE_MEETING_POINT
        return self.settings.endpoint or f"{self.settings.listen.rpartition(':')[0]}:{port}"

    @staticmethod
    def is_loopback(endpoint: str) -> bool:
        return host_and_port(endpoint)[0] in THIS_HOST

    def describe(self, port: int) -> str:
        """Say where peers reach the party, as in "at HOST:PORT"."""
        endpoint = self.endpoint(port)
        if self.host is None:
            return f"through {self.place}"
        if self.place:
            return f"at {endpoint}, or through {self.place}"
        if self.is_loopback(endpoint):
            return f"at {endpoint}, from this machine only; for others, set meeting.url"
        return f"at {endpoint}"
