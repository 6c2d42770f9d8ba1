"""Run a real federation for many rounds, and compare a party's state folder early and late.

    python -m scripts.check_long_run FOLDER [--protocol relay] [--rounds 200]

The model is tiny, so that whatever else grows with the rounds shows.
"""

import argparse
import json
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np

from covey.client.base.protocol_names import PROTOCOLS
from covey.client.base.state import StateReader
from covey.client.data.examples import RawData
from covey.client.federation.own_rounds import own_rounds
from covey.client.run.local import LocalFederation
from covey.client.run.observer import watch

_EARLY_ROUNDS, _MOST_GROWTH, _BATCH, _FEATURES = 10, 3, 32, 8


def _table(rows: int, seed: int) -> RawData:
    is_ill = np.arange(rows) % 2 == 0
    values = np.random.default_rng(seed).normal(size=(rows, _FEATURES)) + 0.5 * is_ill[:, None]
    names = tuple(f"test {number}" for number in range(_FEATURES))
    return RawData(values, np.where(is_ill, "ill", "healthy"), names, "a made-up table")


def _bytes_in(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):  # The party is running.
            total += path.stat().st_size * path.is_file()
    return total


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--protocol", choices=PROTOCOLS, default="exchange")
    parser.add_argument("--rounds", type=int, default=200)
    options = parser.parse_args()
    rounds, parties = options.rounds, 2 if options.protocol == "exchange" else 3
    settings = {
        "protocol": options.protocol,
        "training": {"epochs": 1},
        "exchange": {"rounds": rounds, "test_inputs": _BATCH},
        "relay": {"rounds": rounds, "patience": rounds, "pause": 0},
    }
    pool, shares = _table(_BATCH * (rounds + 3), 0), [_table(200, n + 1) for n in range(parties)]
    with LocalFederation(options.folder, "anvil", settings, "mlp", pool, shares, 14) as local:
        local.start()
        state = StateReader(local.state_path(0))
        local.wait(lambda: any(noted.number > _EARLY_ROUNDS for noted in own_rounds(state)))
        early = _bytes_in(local.state_path(0))
        print(json.dumps({"rounds": _EARLY_ROUNDS, "bytes": early}), flush=True)
        local.finish()
        late = _bytes_in(local.state_path(0))
        print(json.dumps({"rounds": watch(local.project).status().round, "bytes": late}))
    return late > _MOST_GROWTH * early


if __name__ == "__main__":
    sys.exit(main())
