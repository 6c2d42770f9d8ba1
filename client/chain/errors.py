"""What can go wrong on the way to a contract, and the names behind a revert's four bytes."""

from collections.abc import Mapping
from typing import Any

from eth_abi.abi import decode
from eth_abi.exceptions import DecodingError
from eth_typing import ABI
from eth_utils.abi import abi_to_signature, get_abi_input_types
from eth_utils.crypto import keccak
from hexbytes import HexBytes

from covey.prover.errors import CoveyError, one_line


class ChainError(CoveyError):
    """The chain did not do what was asked."""


class ChainUnreachable(ChainError):
    """The node gave no answer, however often it was asked."""


class HistoryDropped(ChainError):
    """The node has pruned a block, or its logs, that a federation's record needs."""

    def __init__(self, host: str, block: int) -> None:
        super().__init__(
            f"the node at {host} no longer has all of block {block}, which the federation's record "
            "needs: use a node that keeps blocks, receipts and logs back to the deployment"
        )


class Stopped(CoveyError):
    """The program that runs this member has asked it to stop."""


class RpcRefused(ChainError):
    """The node answered with an error that is not a contract's."""

    def __init__(self, method: str, error: Mapping[str, Any]) -> None:
        super().__init__(f"the chain refused {method}: {one_line(error.get('message'), 1000)}")
        self.error = error


class Reverted(ChainError):
    """A contract refused a call, with the error `name`."""

    def __init__(self, name: str, arguments: tuple[Any, ...] = ()) -> None:
        shown = (f"0x{value.hex()}" if isinstance(value, bytes) else value for value in arguments)
        super().__init__(f"the contract refused: {name}({one_line(', '.join(map(str, shown)))})")
        self.name = name
        self.arguments = arguments


class ErrorNames:
    """Decodes the errors of every contract that it has seen, since one contract calls another."""

    def __init__(self) -> None:
        self._known: dict[bytes, tuple[str, list[str]]] = {
            keccak(b"Error(string)")[:4]: ("Error", ["string"]),
            keccak(b"Panic(uint256)")[:4]: ("Panic", ["uint256"]),
        }

    def learn(self, abi: ABI) -> None:
        for entry in abi:
            if entry["type"] == "error":
                selector = keccak(text=abi_to_signature(entry))[:4]
                self._known[selector] = (entry["name"], get_abi_input_types(entry))

    def revert_in(self, error: Mapping[str, Any]) -> Reverted | None:
        """The revert that a JSON-RPC error reports, if it reports one."""
        if "revert" not in str(error.get("message")).lower():
            return None
        data = error.get("data")
        if isinstance(data, Mapping):  # Ganache wraps it when it estimates gas.
            data = data.get("result")
        try:
            data = bytes(HexBytes(data or b""))
            name, types = self._known[data[:4]]
            return Reverted(name, decode(types, data[4:]))
        except (KeyError, TypeError, ValueError, OverflowError, DecodingError):
            return Reverted("UnknownError", (data,))
