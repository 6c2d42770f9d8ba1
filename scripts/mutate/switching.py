"""A pytest plugin that runs each test again without each check that it may have met.

Leaving a check out changes nothing unless it would have reverted. So the first run of a test notes
the errors that the chain answers with, and only checks with those errors are tried.
"""

import json
import re
from pathlib import Path
from typing import Any

import pytest
import requests
from _pytest.runner import runtestprotocol
from eth_utils.abi import abi_to_signature
from eth_utils.crypto import keccak

from scripts.build_artifacts import ARTIFACTS, render
from scripts.mutate.switches import Switch
from scripts.toolchain.environment import ROOT

SWITCHES, KILLERS = "switches.json", "killers.json"


class Chains:
    """Stands between the tests and every anvil that they start, to set its coinbase."""

    def __init__(self, error_names: dict[str, str]) -> None:
        self.errors, self._names = set[str](), error_names
        self._number, self._told = 0, set[str]()
        send = requests.Session.send

        def sending(session: requests.Session, request: Any, **options: Any) -> requests.Response:
            if request.url not in self._told:
                self._told.add(request.url)
                call = {"method": "anvil_setCoinbase", "params": [f"0x{self._number:040x}"]}
                session.post(request.url, json={"jsonrpc": "2.0", "id": 0, **call})
            reply = send(session, request, **options)
            if b"revert" in reply.content:
                selectors = re.findall("0x([0-9a-f]{8})", reply.text)
                self.errors |= {self._names[one] for one in selectors if one in self._names}
            return reply

        requests.Session.send = sending  # type: ignore[method-assign,assignment]

    def switch_off(self, number: int) -> None:
        self.errors, self._number, self._told = set(), number, set()


def _ship_brownies_build() -> dict[str, str]:
    """Make the artifacts those with switches, and return their errors' names by selector."""
    names = {}
    for file in (ROOT / "build" / "contracts").glob("*.json"):
        built = json.loads(file.read_text())
        for entry in built["abi"]:
            if entry["type"] == "error":
                names[keccak(text=abi_to_signature(entry))[:4].hex()] = entry["name"]
        if (ARTIFACTS / file.name).exists():
            code = {key: f"0x{built[key]}" for key in ("bytecode", "deployedBytecode")}
            (ARTIFACTS / file.name).write_text(render({"abi": built["abi"], **code}))
    return names


@pytest.hookimpl(tryfirst=True)
def pytest_runtestloop(session: pytest.Session) -> bool:
    chains, killers = Chains(_ship_brownies_build()), dict[str, str]()
    alive = [Switch(**one) for one in json.loads(Path(SWITCHES).read_text())]

    def failure(item: pytest.Item, number: int = 0) -> str | None:
        """Wider fixtures stay up, as they do for a next test of the same module."""
        chains.switch_off(number)
        reports = runtestprotocol(item, log=False, nextitem=item.parent)  # type: ignore[arg-type]
        return next((report.longreprtext for report in reports if report.failed), None)

    # The random walks meet nearly every error, and are slow.
    for item in sorted(session.items, key=lambda item: "any_order" in item.nodeid):
        if not alive:
            break
        session._setupstate.teardown_exact(item)
        if failed := failure(item):
            pytest.exit(f"with every check on, {item.nodeid} fails:\n{failed}", 1)
        for switch in [one for one in alive if chains.errors.intersection(one.errors)]:
            if failure(item, switch.number):
                if failure(item):  # It fails when repeated, and so shows nothing.
                    break
                alive.remove(switch)
                killers[switch.name] = item.nodeid
                Path(KILLERS).write_text(json.dumps(killers))
    session._setupstate.teardown_exact(None)
    return True
