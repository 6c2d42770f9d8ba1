"""A pytest plugin that runs each test again without each check that it may have met.

Leaving a check out changes nothing unless it would have reverted. So the first run of a test notes
which calls revert with which errors, and only the checks that fit one of them are tried.
"""

import json
import re
from itertools import product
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

    def __init__(self, names: dict[str, str]) -> None:
        self.reverts = set[tuple[str, str]]()  # a function's name, and an error's
        self._number, self._told = 0, set[str]()
        send = requests.Session.send

        def sending(session: requests.Session, request: Any, **options: Any) -> requests.Response:
            if request.url not in self._told and b"anvil_setCoinbase" not in (request.body or b""):
                call = {"method": "anvil_setCoinbase", "params": [f"0x{self._number:040x}"]}
                session.post(request.url, json={"jsonrpc": "2.0", "id": 0, **call})
                self._told.add(request.url)  # only now, since an anvil may still be starting
            reply = send(session, request, **options)
            if b"revert" in reply.content:
                functions, errors = (
                    {names.get(one, "") for one in re.findall("0x([0-9a-f]{8})", text)}
                    for text in (str(request.body), reply.text)
                )
                # A creation or a signed transaction shows no selector, and may be any call.
                self.reverts.update(product(functions - {""} or {""}, errors))
            return reply

        requests.Session.send = sending  # type: ignore[method-assign,assignment]

    def switch_off(self, number: int) -> None:
        self.reverts, self._number, self._told = set(), number, set()

    def may_have_met(self, switch: Switch) -> bool:
        return any(
            error in switch.errors and (function in ("", switch.entry) or not switch.entry)
            for function, error in self.reverts
        )


def _ship_brownies_build() -> dict[str, str]:
    """Make the artifacts those with switches, and return the names behind their selectors."""
    names = {}
    for file in (ROOT / "build" / "contracts").glob("*.json"):
        built = json.loads(file.read_text())
        for entry in built["abi"]:
            if entry["type"] in ("error", "function"):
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
            session.testsfailed += 1
            print(f"With every check on, {item.nodeid} fails:\n{failed[-1500:]}")
            continue
        for switch in [*filter(chains.may_have_met, alive)]:
            if failure(item, switch.number):
                if failure(item):  # It fails when repeated, and so shows nothing.
                    print(f"{item.nodeid} cannot be repeated after {switch.name}")
                    break
                alive.remove(switch)
                killers[switch.name] = item.nodeid
                Path(KILLERS).write_text(json.dumps(killers))
    session._setupstate.teardown_exact(None)
    return True
