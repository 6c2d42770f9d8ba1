"""Kill members of running federations at random moments, and check that nothing is lost.

Usage: python -m scripts.kill_members [--kills 100]
"""

import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import click
from eth_utils.address import to_checksum_address

from covey.client.exchange.contract import ExchangeContract
from covey.client.project.scaffold import sample_data
from covey.client.run.local import LocalFederation
from covey.client.run.processes import MemberProcess

ROUNDS = 3  # all that the sample's pool lasts
_LONGEST_LIFE_SECONDS = 2.0
_SHARE_WHILE_STARTING = 0.1


def losses(local: LocalFederation) -> list[str]:
    """What a finished federation lacks, against one in which nobody was ever killed."""
    contract = ExchangeContract(local.chain, local.address)
    found = []
    terms = contract.terms()
    for number in range(1, terms.rounds + 2):
        record = contract.round(number)
        if not record.completed or set(record.scores) != set(local.parties):
            found.append(f"round {number} did not score every party")
        for party in record.coalitions:
            served = record.scores[party] >= terms.minimum_score and record.partners(party)
            if party not in record.merged or (served and not record.merged[party]):
                found.append(f"{party} merged nothing in round {number}")
    # In the members' project, the audit also finds a test input used twice.
    audit = subprocess.run(
        [sys.executable, "-m", "covey.client.cli", "audit", f"--project={local.project.folder}"],
        capture_output=True,
        text=True,
        check=False,
    )
    return (
        found + _repeated_calls(local) + ([audit.stdout + audit.stderr] if audit.returncode else [])
    )


def _repeated_calls(local: LocalFederation) -> list[str]:
    calls = Counter[tuple[str, str]]()
    for number in range(local.chain.head().number + 1):
        block = local.chain.rpc.ask("eth_getBlockByNumber", hex(number), True)
        calls.update(
            (to_checksum_address(sent["from"]), sent["input"])
            for sent in block["transactions"]
            if sent["input"] != "0x"
        )
    contract = ExchangeContract(local.chain, local.address).contract
    return [
        f"{sender} called {name} twice"
        for (sender, data), count in calls.items()
        # A restarted party may be given the same free port as in some earlier life.
        if count > 1 and (name := contract.decode_function_input(data)[0].fn_name) != "register"
    ]


def _kill_at_random(local: LocalFederation, most: int, rng: random.Random) -> Counter[str]:
    contract, kills = ExchangeContract(local.chain, local.address), Counter[str]()
    while kills.total() < most:
        time.sleep(rng.uniform(0, _LONGEST_LIFE_SECONDS))
        victim, status = rng.choice(local.processes), contract.status()
        if status.over:
            break
        if victim.is_running():
            victim.kill()
            kills[f"{victim.arguments[0]} in {status.phase.name.lower()}"] += 1
            _restart(local, victim, wait=rng.random() > _SHARE_WHILE_STARTING)
    return kills


def _restart(local: LocalFederation, victim: MemberProcess, wait: bool) -> None:
    """Without waiting for a sign of life, most kills would fall while Python imports."""
    logged = victim.log.stat().st_size
    victim.start()
    if wait:
        local.wait(lambda: victim.log.stat().st_size > logged)


@click.command()
@click.option("--kills", default=100, show_default=True)
@click.option("--seed", default=0, show_default=True)
def main(kills: int, seed: int) -> None:
    rng, done = random.Random(seed), Counter[str]()  # noqa: S311
    pool, shares = sample_data("breast-cancer")
    while done.total() < kills:
        folder = Path(tempfile.mkdtemp(prefix="covey-kills-"))
        settings = {"exchange": {"rounds": ROUNDS}}
        with LocalFederation(folder, "anvil", settings, "mlp", pool, shares, 12) as local:
            local.start()
            local.wait(lambda: all(process.log.stat().st_size for process in local.processes))
            done += _kill_at_random(local, kills - done.total(), rng)
            local.finish()
            if found := losses(local):
                raise click.ClickException(f"in {folder}: {'; '.join(found)}")
        click.echo(f"{done.total()} kills so far: nothing lost, and a clean audit. Logs: {folder}")
    for moment, count in sorted(done.items()):
        click.echo(f"{count:4} {moment}")


if __name__ == "__main__":
    main()
