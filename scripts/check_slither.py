"""Run slither on the contracts, and fail on any finding that is not settled below.

make slither
"""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from scripts.build_artifacts import CONTRACTS, TEST_ONLY, compiler_settings
from scripts.toolchain.environment import ROOT

ANYWHERE = "*"
_OWN_PARTS = (
    "an aggregator and the parts that it created call each other; all other calls are static"
)
# (detector, file): why the finding is no fault.
SETTLED = {
    ("assembly", ANYWHERE): "hot loops and packed bytes, each step commented",
    ("naming-convention", ANYWHERE): "immutables are named as constants, as solhint asks",
    ("uninitialized-local", ANYWHERE): "counters and sums that start at zero",
    ("timestamp", ANYWHERE): "deadlines; time is never a source of randomness",
    ("incorrect-equality", ANYWHERE): "phases and counters that share a struct with a time",
    ("costly-loop", "Coalitions.sol"): "writing the same slot again costs 100 gas",
    ("costly-loop", "Partitions.sol"): "a loop of two turns",
    ("calls-loop", ANYWHERE): _OWN_PARTS,
    ("reentrancy-benign", ANYWHERE): _OWN_PARTS,
    ("reentrancy-events", ANYWHERE): _OWN_PARTS,
    ("reentrancy-no-eth", "RelayAggregator.sol"): _OWN_PARTS,
    ("dead-code", "Membership.sol"): "a hook that both aggregators override",
    ("missing-inheritance", "RelayAggregator.sol"): "the interface is its parts' view of it",
    ("cache-array-length", "Enrolment.sol"): "a warm read of 100 gas for each abstainer",
    ("cache-array-length", "Draw.sol"): "a warm read of 100 gas for each seat",
    ("divide-before-multiply", "Game.sol"): "`validate` has refused an odd length",
    ("divide-before-multiply", "Verifier.sol"): "the product is compared, to refuse a remainder",
    ("low-level-calls", "Bls.sol"): "a precompile, with its success checked",
    ("low-level-calls", "HashToCurve.sol"): "a precompile, with its success checked",
    ("unused-state", "Verifier.sol"): "slither misses a constant that bounds a slice",
    ("unused-return", "Division.sol"): "`push` is called for its effect on the array",
    ("unused-return", "Opening.sol"): "`push` is called for its effect on the array",
    ("unused-return", "Pairings.sol"): "`push` is called for its effect on the array",
    ("unused-return", "Sumcheck.sol"): "`push` is called for its effect on the array",
    ("shadowing-local", "Program.sol"): "the other name lies in another function's assembly",
    ("unused-return", "Dynamics.sol"): "`shift` is called for its effect on the table",
    ("unused-return", "Ties.sol"): "`shift` is called for its effect on the table",
    ("unused-return", "Verifier.sol"): "the scalar is read again where the transcript keeps it",
}


def findings(slither: str) -> list[dict[str, Any]]:
    """Through standard JSON: Brownie's build lacks the files that declare no contract."""
    sources = {
        path.relative_to(ROOT).as_posix(): {"content": path.read_text()}
        for path in CONTRACTS.rglob("*.sol")
        if not path.is_relative_to(TEST_ONLY)
    }
    # Slither reads only the syntax trees, which take seconds, where the code would take minutes.
    settings = {**compiler_settings(), "outputSelection": {"*": {"": ["ast"]}}}
    with TemporaryDirectory() as folder:
        request = Path(folder, "contracts.json")
        request.write_text(
            json.dumps({"language": "Solidity", "sources": sources, "settings": settings})
        )
        (solc,) = (ROOT / "scripts" / "toolchain").glob("solc-v*")
        options = ["--compile-force-framework=solc-json", f"--solc={solc}", "--json=-"]
        ran = subprocess.run(
            [slither, request, *options], cwd=ROOT, stdout=subprocess.PIPE, check=False
        )
    report = json.loads(ran.stdout)
    if not report["success"]:
        sys.exit(report["error"])
    return list(report["results"].get("detectors", []))


def is_settled(finding: dict[str, Any]) -> bool:
    file = Path(finding["elements"][0]["source_mapping"]["filename_relative"]).name
    return any((finding["check"], place) in SETTLED for place in (file, ANYWHERE))


if __name__ == "__main__":
    found = findings(sys.argv[1])
    unsettled = [f"{one['check']}: {one['description']}" for one in found if not is_settled(one)]
    print(f"{len(found)} findings, {len(unsettled)} of them not settled")
    sys.exit("\n".join(unsettled) or None)
