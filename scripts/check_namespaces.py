"""Run an organizer and three parties as four hosts, through a cut link and a killed chain.

python -m scripts.check_namespaces DIR      on Linux, as root, with iproute2 and openssl

Each host is a network namespace with its own folder, key and CSV file. The classes stand at 95 to
5, and the last party's model always answers the common one, so it must score at chance.
"""

import csv
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np

from covey.client.base.keys import PASSPHRASE_VARIABLE
from covey.client.chain.connection import Chain
from covey.client.chain.errors import RpcRefused
from covey.client.devnet.process import tethered
from covey.client.exchange.contract import ExchangeContract
from covey.client.exchange.plan import Plan
from covey.client.exchange.records import ExchangePhase
from covey.client.project.folder import Project
from covey.coalition.score import MILLION
from covey.prover.tallies.task import Metric
from scripts.claims import require
from scripts.namespaces import Host, hosts_named
from scripts.toolchain.environment import use_npm_tools

ROUNDS = 2
CHAIN_PORT = 8545
CUT_SECONDS = 30
PATIENCE_SECONDS = 1200
INVITATION = ("covey.toml", "model.py", "federation.json", "initial.safetensors", "setup.srs")
ADMIN_METHODS = (
    "anvil_setStorageAt",
    "anvil_impersonateAccount",
    "evm_setAccountStorageAt",
    "evm_increaseTime",
    "evm_revert",
    "eth_sendTransaction",
)
CONFIG = """version = 1
[chain]
url = "{url}"
[data]
label = "outcome"
ignore = ["patient"]
[training]
epochs = 5
[party]
data = "own.csv"
listen = "0.0.0.0:7400"
[organizer]
pool = "own.csv"
shareable = "own.csv"
[exchange]
rounds = {rounds}
score = "balanced_accuracy"
"""
ALWAYS_HEALTHY = """

def training_step(model, optimiser, x, y):
    model[-1].weight.data.zero_()
    model[-1].bias.data.copy_(x.new_tensor([20, -20]))
"""


@dataclass(frozen=True)
class Site:
    """One organisation: a host, and the folder in which its commands run."""

    host: Host
    folder: Path
    running: ExitStack

    def run(self, *arguments: str) -> str:
        return subprocess.check_output(self._covey(*arguments), text=True).strip()

    def start(self, *arguments: str) -> subprocess.Popen[bytes]:
        with (self.folder / f"{arguments[0]}.log").open("ab") as log:
            return self.running.enter_context(tethered(self._covey(*arguments), log))

    def _covey(self, *arguments: str) -> list[str]:
        covey = [sys.executable, "-m", "covey.client.cli", *arguments]
        return self.host.command("env", f"--chdir={self.folder}", *covey)


def write_table(path: Path, seed: int, rows: int, rare_share: float, separator: str) -> None:
    """Made-up measurements, in a column order of this file's own."""
    rng = np.random.default_rng(seed)
    rare = rng.random(rows) < rare_share
    columns: dict[str, np.ndarray] = {
        f"marker {number}": (10 * number * (5 + rng.normal(rare * 1.2, 1))).round(3)
        for number in range(1, 13)
    }
    columns |= {"patient": np.arange(rows), "outcome": np.where(rare, "ill", "healthy")}
    names = rng.permutation(list(columns))
    with path.open("w", newline="") as file:
        writer = csv.writer(file, delimiter=separator)
        writer.writerows([names, *zip(*(columns[name] for name in names), strict=True)])


def make_certificate(site: Site) -> None:
    options = (
        "req -x509 -newkey ed25519 -nodes -days 1 -subj /CN=chain -keyout chain.key -out chain.pem "
        f"-addext subjectAltName=IP:{site.host.address}"
    )
    subprocess.run(["openssl", *options.split()], cwd=site.folder, check=True, capture_output=True)  # noqa: S607
    os.environ["REQUESTS_CA_BUNDLE"] = str(site.folder / "chain.pem")


def start_chain(site: Site, engine: str) -> subprocess.Popen[bytes]:
    options = f"--engine {engine} --listen 0.0.0.0:{CHAIN_PORT} --tls-certificate chain.pem"
    return site.start("chain", *options.split(), "--tls-key", "chain.key")


def wait_for(condition: Callable[[], object], members: list[subprocess.Popen[bytes]]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline or any(member.poll() for member in members):
            raise click.ClickException("a member failed, or the federation stalled: see the logs")
        time.sleep(0.02)


def check_gateway(organizer: Site, party: Site, url: str) -> None:
    refused = []
    listening = subprocess.check_output(organizer.host.command("ss", "-Hltn"), text=True)
    ports = {int(line.split()[3].rpartition(":")[2]) for line in listening.splitlines()}
    (engine_port,) = ports - {CHAIN_PORT}
    with party.host.entered(), socket.socket() as probe:
        rpc = Chain(url).rpc
        for method in ADMIN_METHODS:
            try:
                rpc.ask(method)
            except RpcRefused as refusal:
                refused.append("does not offer" in str(refusal))
        unreachable = probe.connect_ex((organizer.host.address, engine_port)) != 0
    require(sum(refused) == len(ADMIN_METHODS), "a party's administrative calls are refused")
    require(unreachable, "the engine's own port is closed to a party")


def check_rounds(contract: ExchangeContract, addresses: list[str]) -> None:
    require(contract.status().phase == ExchangePhase.FINISHED, "the federation has finished")
    records = [contract.round(number) for number in range(1, ROUNDS + 2)]
    for record in records:
        scores = [round(record.scores.get(party, 0) / MILLION, 3) for party in addresses]
        taken = [record.merged.get(party) for party in addresses]
        click.echo(f"round {record.number}: scores {scores}, neurons taken {taken}")
    scored = all(record.completed and len(record.scores) == len(addresses) for record in records)
    require(scored, "every party was proved and scored in every round")
    exchanged = all(record.merged.get(party) for record in records[:-1] for party in addresses[:2])
    require(exchanged, "the parties above chance took neurons in every round, the cut one too")
    first = records[0]
    tally = Plan.read(contract).tallies(first, addresses[2])[Metric.BALANCED_ACCURACY]
    right = 1 - sum(tally.misses) / sum(tally.totals)
    require(
        tally.misses == (0, tally.totals[1]) and first.scores[addresses[2]] == MILLION // 2,
        f"a model that always gives one answer, right for {right:.0%} of inputs, scores 0.5",
    )


def found(organizer: Site, parties: list[Site], url: str) -> list[str]:
    """Deploy, hand out the project, and admit the parties. Gives their addresses."""
    organizer.run("deploy")
    for seed, (party, rare_share, separator) in enumerate(
        zip(parties, (0.05, 0.05, 0), ",;\t", strict=True), start=1
    ):
        party.folder.mkdir()
        write_table(party.folder / "own.csv", seed, 2000, rare_share, separator)
        for name in INVITATION:
            shutil.copy(organizer.folder / name, party.folder)
    with (parties[2].folder / "model.py").open("a") as model:
        model.write(ALWAYS_HEALTHY)
    addresses = [party.run("key", "new") for party in parties]
    organizer.run("members", "admit", *addresses)
    check_gateway(organizer, parties[0], url)
    return addresses


def play(organizer: Site, parties: list[Site], engine: str) -> None:
    url = f"https://{organizer.host.address}:{CHAIN_PORT}"
    organizer.folder.mkdir()
    organizer.run("init", ".", "--example", "none")
    (organizer.folder / "covey.toml").write_text(CONFIG.format(url=url, rounds=ROUNDS))
    write_table(organizer.folder / "own.csv", 0, 1500, 0.05, ",")
    organizer.run("key", "new")
    organizer.run("setup", "new", "--power", "15", "-o", "setup.srs")
    make_certificate(organizer)
    chain = start_chain(organizer, engine)
    addresses = found(organizer, parties, url)

    members = [organizer.start("organizer")]
    members += [
        one.start("party", "--yes", "--endpoint", f"{one.host.address}:7400") for one in parties
    ]
    log = organizer.folder / "organizer.log"
    wait_for(lambda: "Round 1: revealed" in log.read_text(), members)
    parties[1].host.set_link(up=False)
    time.sleep(CUT_SECONDS)
    require("Round 2" not in log.read_text(), f"a link was cut for {CUT_SECONDS} s of round 1")
    parties[1].host.set_link(up=True)

    wait_for(lambda: "Round 2: published" in log.read_text(), members)
    chain.kill()
    chain.wait()
    time.sleep(5)
    require("Round 3" not in log.read_text(), "the chain was killed during round 2")
    start_chain(organizer, engine)
    wait_for(lambda: all(member.poll() == 0 for member in members), members)

    with parties[0].host.entered():
        check_rounds(ExchangeContract(*Project.load(parties[0].folder).federation()), addresses)
    click.echo(parties[2].run("audit"))


@click.command(help=__doc__)
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path, resolve_path=True))
@click.option("--engine", type=click.Choice(["anvil", "ganache"]), default="anvil")
def main(folder: Path, engine: str) -> None:
    use_npm_tools()
    folder.mkdir(parents=True)
    os.environ |= {PASSPHRASE_VARIABLE: secrets.token_hex(), "no_proxy": "*"}
    names = ["organizer", "party1", "party2", "party3"]
    with hosts_named(names) as hosts, ExitStack() as running:
        sites = [
            Site(host, folder / name, running) for host, name in zip(hosts, names, strict=True)
        ]
        play(sites[0], sites[1:], engine)


if __name__ == "__main__":
    main()
