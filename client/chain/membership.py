"""The calls that both protocols' contracts share: who is a member, and how to reach them."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import filelock
from eth_utils.address import is_checksum_address
from eth_utils.crypto import keccak
from web3.contract.contract import ContractFunction

from covey.client.chain.connection import Chain
from covey.client.chain.errors import ChainError, Reverted
from covey.client.chain.transactions import Sender
from covey.client.peers.endpoint import AT_THE_MEETING_POINT, host_and_port
from covey.client.peers.identity import Peer

_PAGE = 100
_VIEW_GAS = 200_000
_LOCAL_ALLOWANCE = 10**20


def hold_between_rounds(state_path: Path) -> filelock.BaseFileLock:
    """The lock under which the organizer opens a round, so a change of members can go first."""
    state_path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return filelock.FileLock(state_path / ".between-rounds", mode=0o600)


def may_meet(ask: Callable[[str, list[Any]], Any], contract: str, account: str) -> bool:
    """Whether a meeting point serves the account: a member's, or the organizer's.

    `ask` makes a JSON-RPC request. It reads the newest block, so a new member need not wait.
    """
    word = f"{int(account, 16):064x}"

    def view(function: str, argument: str = "") -> Any:
        data = f"0x{keccak(text=function)[:4].hex()}{argument}"
        return ask("eth_call", [{"to": contract, "data": data, "gas": hex(_VIEW_GAS)}, "latest"])

    return bool(
        view("isMember(address)", word) == f"0x{1:064x}" or view("organizer()") == f"0x{word}"
    )


class Membership:
    """Reads and changes a federation's members. Repeating a change sends nothing."""

    def __init__(self, chain: Chain, address: str) -> None:
        self._chain = chain
        self._functions = chain.contract("Membership", address).functions

    def organizer(self) -> str:
        return str(self._chain.call(self._functions.organizer()))

    def members(self) -> list[str]:
        return list(self._chain.call(self._functions.members()))

    def is_between_rounds(self) -> bool:
        return bool(self._chain.call(self._functions.isBetweenRounds()))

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

    def _top_up(self, sender: Sender, address: str) -> None:
        def balance(account: str) -> int:
            return int(self._chain.rpc.ask("eth_getBalance", account, "latest"), 16)

        if balance(address) < _LOCAL_ALLOWANCE // 100:
            amount = min(_LOCAL_ALLOWANCE, balance(sender.address) // 100)
            sender.pay(f"gas/{self._chain.head().number}", address, amount)


def _as_peer(member: Any) -> Peer | None:
    return Peer(member.account, member.endpoint, member.fingerprint) if member.endpoint else None
