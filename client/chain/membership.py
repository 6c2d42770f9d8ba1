"""The calls that both protocols' contracts share: who is a member, and how to reach them."""

import logging
from collections.abc import Callable, Sequence
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

import filelock
from eth_utils.address import is_checksum_address, to_checksum_address
from eth_utils.crypto import keccak
from hexbytes import HexBytes
from web3.constants import ADDRESS_ZERO
from web3.contract.contract import ContractFunction

from covey.client.chain.connection import Chain
from covey.client.chain.errors import ChainError, Reverted
from covey.client.chain.transactions import Sender
from covey.client.peers.endpoint import AT_THE_MEETING_POINT, host_and_port
from covey.client.peers.identity import Peer

_PAGE = 100
_VIEW_GAS = 200_000
_LOCAL_ALLOWANCE = 10**20

logger = logging.getLogger(__name__)


class Attendance(IntEnum):
    """What a member asks for. It holds from the next round that opens."""

    PRESENT = 0
    PAUSED = 1
    LEAVING = 2


class AddedRounds(NamedTuple):
    """Rounds beyond the terms': in force, on offer, and accepted by one member."""

    added: int
    offered: int
    accepted: int


class RetiredKey(ChainError):
    """A key whose member has moved to another."""


class HasLeft(Exception):
    """This party has asked to leave, and its last round is over."""


def hold_between_rounds(state_path: Path) -> filelock.BaseFileLock:
    """The lock under which the organizer opens a round, so a change of members can go first."""
    state_path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return filelock.FileLock(state_path / ".between-rounds", mode=0o600)


def visitor_account(ask: Callable[[str, list[Any]], Any], contract: str, key: str) -> str | None:
    """The member, or the organizer, as whom a meeting point serves this key. None for a stranger.

    `ask` makes a JSON-RPC request. It reads the newest block, so a new member need not wait.
    """

    def view(function: str, *addresses: int) -> int:
        words = "".join(f"{address:064x}" for address in addresses)
        data = f"0x{keccak(text=function)[:4].hex()}{words}"
        answer = ask("eth_call", [{"to": contract, "data": data, "gas": hex(_VIEW_GAS)}, "latest"])
        return int.from_bytes(HexBytes(answer)[12:32])

    if view("organizer()") == int(key, 16) != 0:
        return key
    account = view("accountOf(address)", int(key, 16))
    is_member = account and view("isMember(address)", account) == 1
    return to_checksum_address(account.to_bytes(20)) if is_member else None


class Membership:
    """Reads and changes a federation's members. Repeating a change sends nothing.

    A member is known by the account that was admitted, whichever key speaks for it now.
    """

    def __init__(self, chain: Chain, address: str) -> None:
        self._chain = chain
        self._functions = chain.contract("Federation", address).functions

    def organizer(self) -> str:
        return str(self._chain.call(self._functions.organizer()))

    def members(self) -> list[str]:
        return list(self._chain.call(self._functions.members()))

    def is_between_rounds(self) -> bool:
        return bool(self._chain.call(self._functions.isBetweenRounds()))

    def account_of(self, key: str) -> str:
        """The account for which a key speaks: its own, unless a member has moved to it."""
        account = str(self._chain.call(self._functions.accountOf(key)))
        if account == ADDRESS_ZERO:
            raise RetiredKey(
                f"the key {key} is retired, since its member has moved to another: name the new "
                "key's file as `key` in covey.toml"
            )
        return account

    def member_of(self, key: str) -> str | None:
        """The member for which a key speaks. None for a stranger's key, or a retired one."""
        account = str(self._chain.call(self._functions.accountOf(key)))
        return account if account != ADDRESS_ZERO and account in self.members() else None

    def require_member(self, key: str) -> str:
        if (account := self.member_of(key)) is None:
            raise ChainError(f"{self.account_of(key)} is not a member")
        return account

    def attendance(self, account: str) -> Attendance:
        return Attendance(self._chain.call(self._functions.attendanceOf(account)))

    def away(self) -> dict[str, Attendance]:
        """The members that have paused or are leaving."""
        asked = {member: self.attendance(member) for member in self.members()}
        return {member: one for member, one in asked.items() if one is not Attendance.PRESENT}

    def require_staying(self, account: str) -> None:
        """Raise `HasLeft` if the account is leaving, and no round that is open counts on it."""
        if self.attendance(account) is Attendance.LEAVING and (
            self.is_between_rounds() or self._chain.call(self._functions.isAway(account))
        ):
            raise HasLeft

    def extension(self, account: str = ADDRESS_ZERO) -> AddedRounds:
        return AddedRounds(*self._chain.call(self._functions.extension(account)))

    def yet_to_accept(self) -> list[str]:
        """The members for whom the open offer of rounds waits."""
        added, offered, _ = self.extension()
        members = self.members() if offered > added else []
        return [member for member in members if self.extension(member).accepted < offered]

    def peer(self, address: str) -> Peer | None:
        """An account's registration. None for a stranger, or a member that has not registered."""
        if not is_checksum_address(address):
            return None
        try:
            return _as_peer(self._chain.call(self._functions.member(address)))
        except Reverted:
            return None

    def directory(self) -> dict[str, Peer | None]:
        """Every member in order, with its registration if it has one."""
        block = self._chain.head().number
        found: dict[str, Peer | None] = {}
        while page := self._chain.call(self._functions.directory(len(found), _PAGE), block=block):
            found |= {member.account: _as_peer(member) for member in page}
        return found

    def register(self, sender: Sender, endpoint: str, fingerprint: bytes) -> None:
        if endpoint != AT_THE_MEETING_POINT:
            host_and_port(endpoint)
        sender.finish()
        if self.peer(sender.address) != Peer(sender.address, endpoint, fingerprint):
            self._send(sender, self._functions.register(fingerprint, endpoint))

    def set_attendance(self, sender: Sender, attendance: Attendance) -> None:
        if self.attendance(sender.address) is not attendance:
            self._send(sender, self._functions.setAttendance(int(attendance)))

    def move_key(self, old: Sender, new: Sender, fingerprint: bytes) -> None:
        """Retire a member's key for the new one. On a local chain, half its ether goes along."""
        key = new.account.address
        if key == self.organizer() or self.member_of(key) or self.account_of(key) != key:
            raise ChainError(f"{key} is in use in this federation; make a key with `covey key new`")
        old.finish()
        if self._chain.is_local and self._balance(key) < _LOCAL_ALLOWANCE // 100:
            old.pay(
                f"gas/{self._chain.head().number}", key, self._balance(old.account.address) // 2
            )
        self._send(old, self._functions.nameSuccessor(key))
        self._send(new, self._functions.succeed(old.account.address, fingerprint))

    def offer_rounds(self, sender: Sender, added: int) -> None:
        self._send_in_time(sender, self._functions.offerRounds(added))

    def accept_rounds(self, sender: Sender, added: int) -> None:
        self._send_in_time(sender, self._functions.acceptRounds(added))

    def remove_leavers(self, sender: Sender) -> None:
        for member, attendance in self.away().items():
            if attendance is Attendance.LEAVING:
                self.remove(sender, member)
                logger.info("%s has left.", member)

    def admit(self, sender: Sender, addresses: Sequence[str]) -> None:
        """Admit those who are not members. On a local chain, also give them ether for gas."""
        self.require_organizer(sender.address)
        sender.finish()
        if self._chain.is_local:
            for address in addresses:
                self._top_up(sender, address)
        known = set(self.members())
        new = [address for address in dict.fromkeys(addresses) if address not in known]
        for start in range(0, len(new), _PAGE):
            self._send(sender, self._functions.admit(new[start : start + _PAGE]))

    def remove(self, sender: Sender, address: str) -> None:
        sender.finish()
        if address in self.members():
            self._send(sender, self._functions.remove(address))

    def require_organizer(self, address: str) -> None:
        organizer = self.organizer()
        if address != organizer:
            raise ChainError(f"only the organizer, {organizer}, may do that; this key is {address}")

    def _send(self, sender: Sender, function: ContractFunction) -> None:
        # The same change may be wanted again later, so its key names the moment.
        sender.send(f"{function.fn_name}/{self._chain.head().number}", function)

    def _send_in_time(self, sender: Sender, function: ContractFunction) -> None:
        try:
            self._send(sender, function)
        except Reverted as refusal:
            if refusal.name != "RoundsOver":
                raise
            raise ChainError(
                "the federation has begun to close, so no round can be added. Once it has ended, "
                "`covey deploy --continue` starts another from its models"
            ) from None

    def _top_up(self, sender: Sender, address: str) -> None:
        if self._balance(address) < _LOCAL_ALLOWANCE // 100:
            amount = min(_LOCAL_ALLOWANCE, self._balance(sender.address) // 100)
            sender.pay(f"gas/{self._chain.head().number}", address, amount)

    def _balance(self, account: str) -> int:
        return int(self._chain.rpc.ask("eth_getBalance", account, "latest"), 16)


def _as_peer(member: Any) -> Peer | None:
    return Peer(member.account, member.endpoint, member.fingerprint) if member.endpoint else None
