"""Compile the contracts into client/chain/compiled/, which the wheel ships.

python -m scripts.build_artifacts                  every contract
python -m scripts.build_artifacts Verifier         one of them
python -m scripts.build_artifacts --check          fail if an artifact is stale
python -m scripts.build_artifacts --dry-run A.sol  errors and size of any file; writes nothing
"""

import json
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import click
import solcx
import yaml
from solcx.exceptions import SolcError

from scripts.toolchain.environment import ROOT, use_npm_tools

ARTIFACTS = ROOT / "client" / "chain" / "compiled"
CONTRACTS = ROOT / "contracts"
TEST_ONLY = CONTRACTS / "testing"
SHARED_BASES = ("Federation", "Membership")  # their ABIs serve for either aggregator
COMPILER = yaml.safe_load((ROOT / "brownie-config.yaml").read_text())["compiler"]
# The verifier has room to spare. With fewer runs, each use of the modulus copies it from the code.
OWN_RUNS = {"Verifier": 1_000_000}
CODE_SIZE_LIMIT = 24_576  # EIP-170

Artifact = dict[str, Any]


def is_deployable(source: Path) -> bool:
    declared = re.search(rf"^contract {source.stem}\b", source.read_text(), re.MULTILINE)
    return declared is not None and not source.is_relative_to(TEST_ONLY)


def shipped_sources() -> dict[str, Path]:
    """The file of each deployable contract and shared base, which bears the contract's name."""
    return {
        path.stem: path
        for path in sorted(CONTRACTS.rglob("*.sol"))
        if path.stem in SHARED_BASES or is_deployable(path)
    }


def compiler_settings(contract: str = "") -> dict[str, Any]:
    optimizer = COMPILER["solc"]["optimizer"]
    return {
        "evmVersion": COMPILER["evm_version"],
        "viaIR": COMPILER["solc"]["viaIR"],
        "optimizer": {**optimizer, "runs": OWN_RUNS.get(contract, optimizer["runs"])},
        "metadata": {"bytecodeHash": "none"},  # a changed comment leaves the artifact as it is
    }


def compile_contract(source: Path) -> Artifact:
    """Compile one contract alone, so that no unrelated file can change its bytecode."""
    use_npm_tools()
    unit = (source.relative_to(ROOT) if source.is_relative_to(ROOT) else source).as_posix()
    wanted = ["abi", "evm.bytecode.object", "evm.deployedBytecode.object"]
    settings = {**compiler_settings(source.stem), "outputSelection": {unit: {source.stem: wanted}}}
    output = solcx.compile_standard(
        {
            "language": "Solidity",
            "sources": {unit: {"content": source.read_text()}},
            "settings": settings,
        },
        solc_version=COMPILER["solc"]["version"],
    )
    for warning in output.get("errors", []):
        click.echo(warning["formattedMessage"], err=True)
    contract = output["contracts"][unit][source.stem]
    return {
        "abi": contract["abi"],
        "bytecode": "0x" + contract["evm"]["bytecode"]["object"],
        "deployedBytecode": "0x" + contract["evm"]["deployedBytecode"]["object"],
    }


def code_size(artifact: Artifact) -> int:
    return len(bytes.fromhex(artifact["deployedBytecode"].removeprefix("0x")))


def render(artifact: Artifact) -> str:
    return json.dumps(artifact, indent=1) + "\n"


def choose_sources(names: tuple[str, ...]) -> list[Path]:
    shipped = shipped_sources()
    unknown = [name for name in names if name not in shipped and not name.endswith(".sol")]
    if unknown:
        raise click.UsageError(f"no contract {unknown[0]}; there are: {', '.join(shipped)}")
    return [shipped.get(name) or Path(name).resolve() for name in names or shipped]


@click.command(help="Compile the contracts NAMES, or all of them, into client/chain/compiled/.")
@click.argument("names", nargs=-1)
@click.option("--check", is_flag=True, help="Write nothing, and fail if an artifact is stale.")
@click.option("--dry-run", is_flag=True, help="Only compile. A name may be a .sol file's path.")
def build(names: tuple[str, ...], check: bool, dry_run: bool) -> None:
    sources = choose_sources(names)
    os.chdir(ROOT)  # the compiler reads imports from the working directory
    try:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            artifacts = list(pool.map(compile_contract, sources))
    except SolcError as error:
        sys.exit(error.message)

    faults = []
    for source, artifact in zip(sources, artifacts, strict=True):
        target = ARTIFACTS / f"{source.stem}.json"
        click.echo(f"{source.stem}: {code_size(artifact):,} bytes")
        if code_size(artifact) > CODE_SIZE_LIMIT:
            faults.append(f"{source.stem} is over the limit of {CODE_SIZE_LIMIT:,} bytes")
        elif check:
            if not target.exists() or target.read_text() != render(artifact):
                faults.append(f"{target.name} is stale: run `make artifacts`")
        elif not dry_run:
            target.write_text(render(artifact))
    if check:
        orphans = {path.stem for path in ARTIFACTS.glob("*.json")} - shipped_sources().keys()
        faults += [f"{name}.json has no contract: delete it" for name in sorted(orphans)]
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    build()
