"""Tries the contracts without each of their checks, in a copy that is compiled once and kept."""

import json
import re
from collections.abc import Iterator
from dataclasses import asdict
from zlib import crc32

from scripts.mutate.copies import copy_project, run_in
from scripts.mutate.switches import add_switches
from scripts.mutate.switching import KILLERS, SWITCHES
from scripts.toolchain.environment import ROOT

# In order: tests that meet few errors come first, since a test is repeated for each that it meets.
_TESTS = [
    "tests/prover/proof/test_precompiles.py",
    "tests/prover/proof/test_malformed.py",
    "tests/prover/proof/test_pairings.py",
    "tests/prover/circuit/test_ranges.py::test_rejects_multiplier_out_of_range",
    "tests/coalition/test_game_contract.py::test_refuses_a_game_that_it_could_not_finish",
    "tests/coalition/test_game_contract.py::test_refuses_to_play_from_a_part_of_another_length",
    "tests/client/standalone/test_api.py::test_a_circuit_too_long_for_its_transaction_is_stored_once",
    "tests/contracts/exchange",
    "tests/contracts/relay",
    "tests/client/chain/test_comings_and_goings.py",
]
# Where the inversion's precompile fails, the check of its result beside this one refuses too.
_REDUNDANT = r"verifier/Field\.sol:\d+: no refusal of !ok"


def try_checks(only: str, tests: tuple[str, ...]) -> Iterator[tuple[str, str | None]]:
    """Each check's name, and a test that fails without it."""
    # Brownie compiles again what has changed, but misses a file that declares no contract.
    sources = [file.read_text() for file in sorted((ROOT / "contracts").rglob("*.sol"))]
    unseen = [text for text in sources if not re.search("\n(contract|abstract|library) ", text)]
    project = ROOT / "build" / "mutate" / f"copy{crc32(''.join(unseen).encode())}"
    copy_project(project)
    switches = [one for one in add_switches(project / "contracts") if re.search(only, one.name)]
    switches = [one for one in switches if not re.fullmatch(_REDUNDANT, one.name)]
    (project / SWITCHES).write_text(json.dumps([*map(asdict, switches)], default=list))
    (project / KILLERS).write_text("{}")
    plugin = "-p", "scripts.mutate.switching", "--network=anvil", "--tb=line"
    try:
        run_in(project, "pytest", *(tests or _TESTS), *plugin)
    finally:  # A test that fails with every check on spoils no other test's findings.
        killers = json.loads((project / KILLERS).read_text())
        yield from ((switch.name, killers.get(switch.name)) for switch in switches)
