"""The compiled contracts that ship with the package."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from eth_typing import ABI

_FOLDER = Path(__file__).parent / "compiled"


@dataclass(frozen=True)
class Artifact:
    name: str
    abi: ABI
    bytecode: str


@cache
def load_artifact(name: str, folder: Path = _FOLDER) -> Artifact:
    content = json.loads((folder / f"{name}.json").read_bytes())
    return Artifact(name, content["abi"], content.get("bytecode", ""))


def shipped_artifacts() -> list[Artifact]:
    return [load_artifact(path.stem) for path in sorted(_FOLDER.glob("*.json"))]


def as_artifact(contract: str | Artifact) -> Artifact:
    return load_artifact(contract) if isinstance(contract, str) else contract
