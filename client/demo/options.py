"""What `covey demo` was asked for. None leaves the choice to the protocol's demo."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class DemoOptions:
    out: Path
    engine: str = "anvil"
    model: str | None = None
    parties: int | None = None
    rounds: int | None = None
    data: Path | None = None
    attack: str | None = None
