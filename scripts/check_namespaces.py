"""Run both protocols on four hosts whose parties can reach nothing but an HTTPS proxy.

python -m scripts.check_namespaces DIR      on Linux, as root, with iproute2, openssl and tinyproxy

Each host is a network namespace with its own folder, key and CSV file. The proxy, on a fifth,
tunnels to port 443 only and cuts idle connections.

The exchange meets at `covey chain`, with no setting for it, through a cut link and a killed chain.
Its classes stand at 95 to 5, and its last party's model always answers the common one, so it must
score at chance. The relay meets at `covey organizer`, which is killed once.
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
from covey.client.peers.endpoint import AT_THE_MEETING_POINT
from covey.client.project.folder import Project
from covey.client.run.observer import watch
from covey.coalition.score import MILLION
from covey.prover.tallies.task import Metric
from scripts.claims import require
from scripts.namespaces import Host, hosts_named
from scripts.toolchain.environment import use_npm_tools

ROUNDS = 2
RELAY_ROUNDS = 4
HTTPS_PORT, PROXY_PORT = 443, 3128
MEETING_ADDRESS = "10.77.0.100"  # the organizer's second, since the chain has port 443 of its first
IDLE_SECONDS = 25
CUT_SECONDS = 30
PATIENCE_SECONDS = 1800
INVITATION = ("covey.toml", "model.py", "federation.json", "initial.safetensors")
ADMIN_METHODS = (
    "anvil_setStorageAt",
    "anvil_impersonateAccount",
    "evm_setAccountStorageAt",
    "evm_increaseTime",
    "evm_revert",
    "eth_sendTransaction",
)
CONFIG = """version = 1
protocol = "{protocol}"
[chain]
url = "{url}"
[data]
label = "outcome"
ignore = ["patient"]
[training]
epochs = 5
[party]
data = "own.csv"
[organizer]
pool = "own.csv"
shareable = "own.csv"
"""
EXCHANGE_CONFIG = f"""[exchange]
rounds = {ROUNDS}
score = "balanced_accuracy"
"""
RELAY_CONFIG = f"""[meeting]
url = "https://{MEETING_ADDRESS}"
listen = "{MEETING_ADDRESS}:{HTTPS_PORT}"
[relay]
rounds = {RELAY_ROUNDS}
"""
PROXY_CONFIG = f"""Port {PROXY_PORT}
ConnectPort {HTTPS_PORT}
Timeout {IDLE_SECONDS}
MaxClients 200
LogLevel Connect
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
    proxy: str = ""

    def run(self, *arguments: str) -> str:
        return subprocess.check_output(self._covey(*arguments), text=True).strip()

    def start(self, *arguments: str) -> subprocess.Popen[bytes]:
        with (self.folder / f"{arguments[0]}.log").open("ab") as log:
            return self.running.enter_context(tethered(self._covey(*arguments), log))

    def _covey(self, *arguments: str) -> list[str]:
        covey = [sys.executable, "-m", "covey.client.cli", *arguments]
        return self.host.command(
            "env", f"--chdir={self.folder}", f"HTTPS_PROXY={self.proxy}", *covey
        )

    def log(self, command: str) -> str:
        return (self.folder / f"{command}.log").read_text()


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
    options = (
        f"--engine {engine} --listen {site.host.address}:{HTTPS_PORT} --tls-certificate chain.pem"
    )
    return site.start("chain", *options.split(), "--tls-key", "chain.key")


def wait_for(condition: Callable[[], object], members: list[subprocess.Popen[bytes]]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline or any(member.poll() for member in members):
            raise click.ClickException("a member failed, or the federation stalled: see the logs")
        time.sleep(0.1)


def check_gateway(organizer: Site, outsider: Host) -> None:
    refused = []
    listening = subprocess.check_output(organizer.host.command("ss", "-Hltn"), text=True)
    ports = {int(line.split()[3].rpartition(":")[2]) for line in listening.splitlines()}
    (engine_port,) = ports - {HTTPS_PORT}
    with outsider.entered(), socket.socket() as probe:
        rpc = Chain(f"https://{organizer.host.address}").rpc
        for method in ADMIN_METHODS:
            try:
                rpc.ask(method)
            except RpcRefused as refusal:
                refused.append("does not offer" in str(refusal))
        unreachable = probe.connect_ex((organizer.host.address, engine_port)) != 0
    require(sum(refused) == len(ADMIN_METHODS), "another host's administrative calls are refused")
    require(unreachable, "the engine's own port is closed to another host")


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


def check_walls(organizer: Site, parties: list[Site]) -> None:
    """Show, while the members run, that no party can have met another without the proxy."""
    for party in parties:
        with party.host.entered(), socket.socket() as probe:
            probe.settimeout(2)
            is_walled = probe.connect_ex((organizer.host.address, HTTPS_PORT)) != 0
        listening = subprocess.check_output(party.host.command("ss", "-Hltn"), text=True)
        require(is_walled and not listening, f"{party.folder.name} is walled in, and has no port")
    with organizer.host.entered():
        peers = watch(Project.load(organizer.folder)).members().values()
    require(
        all(peer and peer.endpoint == AT_THE_MEETING_POINT for peer in peers),
        "every party waits at the meeting point",
    )


def prepare(organizer: Site, protocol: str, config: str, rare_share: float) -> None:
    """Write the organizer's project, key and the chain's certificate."""
    organizer.folder.mkdir(parents=True)
    organizer.run("init", ".", "--example", "none")
    common = CONFIG.format(protocol=protocol, url=f"https://{organizer.host.address}")
    (organizer.folder / "covey.toml").write_text(common + config)
    write_table(organizer.folder / "own.csv", 0, 1500, rare_share, ",")
    organizer.run("key", "new")
    make_certificate(organizer)


def found(organizer: Site, parties: list[Site], rare_shares: list[float]) -> list[str]:
    """Deploy, hand out the project, and admit the parties. Gives their addresses."""
    organizer.run("setup", "new", "--power", "15", "-o", "setup.srs")
    organizer.run("deploy")
    for seed, (party, rare_share, separator) in enumerate(
        zip(parties, rare_shares, ",;\t", strict=True), start=1
    ):
        party.folder.mkdir()
        write_table(party.folder / "own.csv", seed, 2000, rare_share, separator)
        for name in (*INVITATION, "setup.srs"):
            shutil.copy(organizer.folder / name, party.folder)
    addresses = [party.run("key", "new") for party in parties]
    organizer.run("members", "admit", *addresses)
    return addresses


def play_exchange(organizer: Site, parties: list[Site], proxy: Host, engine: str) -> None:
    prepare(organizer, "exchange", EXCHANGE_CONFIG, 0.05)
    chain = start_chain(organizer, engine)
    addresses = found(organizer, parties, [0.05, 0.05, 0])
    with (parties[2].folder / "model.py").open("a") as model:
        model.write(ALWAYS_HEALTHY)
    check_gateway(organizer, proxy)
    click.echo(parties[0].run("check"))

    members = [organizer.start("organizer"), *(one.start("party", "--yes") for one in parties)]
    wait_for(lambda: "Round 1: delivered" in organizer.log("organizer"), members)
    parties[1].host.set_link(up=False)
    time.sleep(CUT_SECONDS)
    require("Round 2" not in organizer.log("organizer"), f"a link was cut for {CUT_SECONDS} s")
    parties[1].host.set_link(up=True)
    check_walls(organizer, parties)

    wait_for(lambda: "Round 2: delivered" in organizer.log("organizer"), members)
    chain.kill()
    chain.wait()
    time.sleep(5)
    require(
        "Round 3" not in organizer.log("organizer"),
        "the chain, with its meeting point, was killed during round 2",
    )
    start_chain(organizer, engine)
    wait_for(lambda: all(member.poll() == 0 for member in members), members)

    with organizer.host.entered():
        check_rounds(ExchangeContract(*Project.load(organizer.folder).federation()), addresses)
    click.echo(parties[2].run("audit"))


def play_relay(organizer: Site, parties: list[Site], _proxy: Host, engine: str) -> None:
    prepare(organizer, "relay", RELAY_CONFIG, 0.5)
    start_chain(organizer, engine)
    found(organizer, parties, [0.5] * 3)
    first = organizer.start("organizer")
    members = [one.start("party", "--yes") for one in parties]

    wait_for(lambda: "Round 2 is open" in organizer.log("organizer"), [first, *members])
    first.kill()
    first.wait()
    wait_for(
        lambda: all("nobody can call this site" in one.log("party") for one in parties), members
    )
    require(
        "Round 3" not in organizer.log("organizer"),
        "the organizer, with its meeting point, was killed in round 2, and each party logged it",
    )
    check_walls(organizer, parties)
    members.append(organizer.start("organizer"))
    wait_for(lambda: all(member.poll() == 0 for member in members), members)

    with organizer.host.entered():
        progress = watch(Project.load(organizer.folder)).status()
    click.echo(f"round {progress.round}: {progress.details}")
    require(progress.over and progress.details["accepted"] > 0, "the relay finished with a model")
    require(
        all(
            f"finished with model {progress.details['model']}" in one.log("party")
            for one in parties
        )
        and not any("in time" in one.log("party") for one in parties),
        "every party ended on that model, and none went without a model that it had to judge",
    )
    click.echo(parties[2].run("audit"))


PLAYS = {"exchange": play_exchange, "relay": play_relay}


def play(protocol: str, folder: Path, engine: str) -> None:
    names = ["organizer", "party1", "party2", "party3"]
    with hosts_named([*names, "proxy"], walled=names) as (*hosts, proxy), ExitStack() as running:
        folder.mkdir(parents=True)
        (config := folder / "tinyproxy.conf").write_text(PROXY_CONFIG)
        with (folder / "proxy.log").open("ab") as log:
            running.enter_context(
                tethered(proxy.command("tinyproxy", "-d", "-c", str(config)), log)
            )
        hosts[0].add_address(MEETING_ADDRESS)
        parties = [
            Site(host, folder / name, running, f"http://{proxy.address}:{PROXY_PORT}")
            for host, name in zip(hosts[1:], names[1:], strict=True)
        ]
        PLAYS[protocol](Site(hosts[0], folder / names[0], running), parties, proxy, engine)


@click.command(help=__doc__)
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path, resolve_path=True))
@click.option("--engine", type=click.Choice(["anvil", "ganache"]), default="anvil")
@click.option(
    "--protocol", "protocols", type=click.Choice([*PLAYS]), multiple=True, default=[*PLAYS]
)
def main(folder: Path, engine: str, protocols: tuple[str, ...]) -> None:
    use_npm_tools()
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        del os.environ[name]  # The hosts cannot reach this machine's own proxy.
    os.environ[PASSPHRASE_VARIABLE] = secrets.token_hex()
    for protocol in protocols:
        play(protocol, folder / protocol, engine)


if __name__ == "__main__":
    main()
