"""What each command of a real federation on a mixed table costs its own process."""

import secrets
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from covey.client import api
from covey.client.base.keys import PASSPHRASE_VARIABLE, throwaway_key
from scripts.benchmarks.covey_side import COVEY
from scripts.benchmarks.meter import Cost, Limits, measure
from scripts.check_tables import mixed_table

_POOL_ROWS = 1_200
_LIMITS = Limits(seconds=3600)


def _write_tables(folder: Path, sites: int, rows: int) -> None:
    table = mixed_table(_POOL_ROWS + sites * rows)
    table["outcome"] = np.where(table["level 2"] > table["level 3"], "ill", "well")
    table[:_POOL_ROWS].to_csv(folder / "pool.csv", index=False)
    for site in range(sites):
        table[_POOL_ROWS + site :: sites].to_csv(folder / f"site-{site}.csv", index=False)


def federation_costs(
    folder: Path, protocol: str, members: int, rows: int
) -> Iterator[tuple[str, Cost]]:
    """One round and the closing one, after a spare member has come and gone.

    Of the parties, the one that took the most time is given.
    """
    passphrase = secrets.token_hex()
    variables = {PASSPHRASE_VARIABLE: passphrase, "OMP_NUM_THREADS": "1"}

    def run(command: str, *options: str) -> tuple[str, Cost]:
        line = COVEY, *command.split(), *options
        return f"`covey {command}`", measure(*line, limits=_LIMITS, cwd=folder, variables=variables)

    names = "key.json", "new.json", "spare.json", *(f"{site}.key.json" for site in range(members))
    organizer, _, *parties = (throwaway_key(folder / name, passphrase).address for name in names)
    as_site = [(f"--key={site}.key.json", f"--data=site-{site}.csv") for site in range(members)]
    with api.local_chain(folder / "chain", fund=[organizer]) as chain:
        api.new_project(
            folder,
            example=None,
            protocol=protocol,
            data={"label": "outcome"},
            chain={"url": chain.url},
            organizer={"pool": "pool.csv", "shareable": "pool.csv"},
            **{protocol: {"rounds": 1}},
        )
        api.new_setup(folder / "setup.srs", 16)
        _write_tables(folder, members, rows)
        yield run("describe", "site-0.csv")
        yield run("deploy")
        yield run("members admit", *parties)
        yield run("check", *as_site[0])
        yield run("members pause", "--key=spare.json")
        yield run("members resume", "--key=spare.json")
        yield run("rounds extend", "2")
        yield run("key move", "new.json", "--key=spare.json")
        yield run("members leave", "--key=new.json")
        observer = api.watch(api.open_project(folder))
        with ThreadPoolExecutor(members) as pool:
            running = [pool.submit(run, "party", *options, "--yes") for options in as_site]
            while not (observer.members()[parties[1]] or running[0].done()):
                time.sleep(1)
            yield run("rounds accept", "--key=0.key.json", "--yes")  # The others let it lapse.
            yield run("organizer")
            yield max((one.result() for one in running), key=lambda done: done[1].cpu_seconds)
        yield from map(run, ("status", "audit", "report"))
        yield run("export", *as_site[0])
        yield run("predict", "export", "site-0.csv", "--out=answers.csv")
