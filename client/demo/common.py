"""What the two demos share: their options, their images, and how they start and end."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from covey.client.data.dealing import deal, set_aside
from covey.client.data.examples import DataError, RawData
from covey.client.data.samples import digits
from covey.client.data.sources import read_data
from covey.client.run.local import LocalFederation
from covey.client.run.observer import Observer

HELD_OUT = 1000


@dataclass(frozen=True)
class Demo:
    """What was asked for. `begin` is told of each activity, and `show` of each round or verdict."""

    out: Path
    begin: Callable[..., None]
    show: Callable[[dict[str, Any]], None]
    engine: str = "anvil"
    parties: int = 6
    rounds: int = 3
    model: str | None = None
    data: Path | None = None
    attack: str | None = None
    partners: str | None = None

    def deal_images(self, split: str, pool_size: int) -> "Deal":
        """Split the images, always alike. The pool gets at most half of those not held out."""
        self.begin("Dealing out the images")
        raw = digits() if self.data is None else read_data(self.data)
        if len(raw) < 2 * HELD_OUT:
            raise DataError(f"{raw.origin} has {len(raw)} examples; the demo needs {2 * HELD_OUT}")
        rng, pool_size = np.random.default_rng(0), min(pool_size, (len(raw) - HELD_OUT) // 2)
        held_out, pool, training = set_aside(raw, [HELD_OUT, pool_size], rng)
        return Deal(pool, held_out, deal(training, self.parties, split, rng))

    def conclude(self, local: LocalFederation) -> dict[str, Any]:
        """Wait for the members to end, write the report, and give the result's common keys."""
        local.finish()
        self.begin("Auditing, and writing the report")
        Observer(local.chain, local.address, local.project).report(
            report := self.out / "report.html"
        )
        return {
            "protocol": local.manifest.protocol,
            "chain": self.engine,
            "contract": local.address,
            "report": str(report),
        }


class Deal(NamedTuple):
    pool: RawData
    held_out: RawData
    shares: list[RawData]
