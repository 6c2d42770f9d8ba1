"""Kill members of running federations at random moments, and check that nothing is lost.

Usage: python -m scripts.kill_members [--kills 100] [exchange] [sums] [turns]
"""

import random
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click
from eth_utils.crypto import keccak

from covey.client.chain.mined import transactions_in
from covey.client.exchange.contract import ExchangeContract
from covey.client.project.relay_settings import RelayDeadlines
from covey.client.project.scaffold import sample_data
from covey.client.relay.contract import RelayContract, RelayStatus
from covey.client.relay.record import Record
from covey.client.run.local import DEADLINE_SECONDS, LocalFederation
from covey.client.run.processes import COVEY, MemberProcess

_RELAY = {"pause": 0, "deadlines": dict.fromkeys(RelayDeadlines.model_fields, DEADLINE_SECONDS)}
SETTINGS: dict[str, dict[str, Any]] = {
    "exchange": {"exchange": {"rounds": 3}},  # all that the sample's pool lasts
    "sums": {"protocol": "relay", "relay": _RELAY | {"partners": "all", "rounds": 5}},
    # With a lot for each try, no partner has a reason to pass.
    "turns": {
        "protocol": "relay",
        "relay": _RELAY | {"partners": "one", "rounds": 6, "lot_size": 24},
    },
}
_LONGEST_LIFE_SECONDS = 2.0
_SHARE_WHILE_STARTING = 0.1
# A restarted party may be given the same free port as in some earlier life.
_MAY_REPEAT = "0x", f"0x{keccak(b'register(bytes32,string)')[:4].hex()}"


def losses(local: LocalFederation) -> list[str]:
    """What a finished federation lacks, against one in which nobody was ever killed."""
    found = [*(_of_relay if _is_relay(local) else _of_exchange)(local), *_repeated_calls(local)]
    # In the members' project, the audit also finds a test input used twice.
    command = [*COVEY, "audit", f"--project={local.project.folder}"]
    audit = subprocess.run(command, capture_output=True, text=True, check=False)
    return found + ([audit.stdout + audit.stderr] if audit.returncode else [])


def _is_relay(local: LocalFederation) -> bool:
    return local.manifest.protocol == "relay"


def _of_exchange(local: LocalFederation) -> Iterator[str]:
    contract = ExchangeContract(local.chain, local.address)
    terms = contract.terms()
    for number in range(1, terms.rounds + 2):
        record = contract.round(number)
        if not record.completed or set(record.scores) != set(local.parties):
            yield f"round {number} did not score every party"
        for party in record.coalitions:
            served = record.scores[party] >= terms.minimum_score and record.partners(party)
            if party not in record.merged or (served and not record.merged[party]):
                yield f"{party} merged nothing in round {number}"


def _of_relay(local: LocalFederation) -> Iterator[str]:
    record, everyone = Record(RelayContract(local.chain, local.address)), set(local.parties)
    if len(record.turns) != local.project.config.relay.rounds:
        yield f"it ended after {len(record.turns)} rounds"
    for turn in record.turns:
        if not turn.proposals:
            yield f"round {turn.number} had no proposal"
        if any(len(proposal.ballots) != len(turn.candidates) for proposal in turn.proposals):
            yield f"a vote is missing in round {turn.number}"
    for number, summed in record.sums.items():
        if set(summed.contributors) != everyone or any(summed.reports.values()):
            yield f"the sum of round {number} lacks a member, or had a complaint"
        if [*summed.outcomes.values()] != [summed.agreed] * len(everyone):
            yield f"not every member opened the sum of round {number}"
    if record.named.keys() != everyone or len(set(record.named.values())) != 1:
        yield "not every member collected the one final model"
    sealed = {member for member, site in record.sites.items() if site.declaration.sealed_examples}
    if not sealed or record.results.keys() != sealed:
        yield "a closing proof is missing"


def _repeated_calls(local: LocalFederation) -> Iterator[str]:
    calls = Counter(
        (sent["from"], sent["to"], sent["input"])
        for number in range(local.chain.head().number + 1)
        for sent in transactions_in(local.chain, number)
    )
    for (sender, _, data), count in calls.items():
        if count > 1 and data[:10] not in _MAY_REPEAT:
            yield f"{sender} called {data[:10]} twice"


def _phase(local: LocalFederation) -> Callable[[], str | None]:
    """Tells the phase's name, until the federation is over."""
    contract = (RelayContract if _is_relay(local) else ExchangeContract)(local.chain, local.address)

    def name() -> str | None:
        status = contract.status()
        phase = status.moment.phase if isinstance(status, RelayStatus) else status.phase
        return None if status.over else phase.name.lower()

    return name


def _kill_at_random(local: LocalFederation, most: int, rng: random.Random) -> Iterator[str]:
    current_phase = _phase(local)
    while most:
        time.sleep(rng.uniform(0, _LONGEST_LIFE_SECONDS))
        victim, phase = rng.choice(local.processes), current_phase()
        if phase is None:
            break
        if victim.is_running():
            victim.kill()
            most -= 1
            yield f"{victim.arguments[0]} in {phase}"
            _restart(local, victim, wait=rng.random() > _SHARE_WHILE_STARTING)


def _restart(local: LocalFederation, victim: MemberProcess, wait: bool) -> None:
    """Without waiting for a sign of life, most kills would fall while Python imports."""
    logged = victim.log.stat().st_size
    victim.start()
    if wait:
        local.wait(lambda: victim.log.stat().st_size > logged)


def _play(kind: str, most: int, rng: random.Random) -> list[str]:
    """Run one federation to its end, and return the moments of its kills."""
    folder, data = Path(tempfile.mkdtemp(prefix="covey-kills-")), sample_data("breast-cancer")
    with LocalFederation(folder, "anvil", SETTINGS[kind], "mlp", *data, 14) as local:
        local.start()
        local.wait(lambda: all(process.log.stat().st_size for process in local.processes))
        kills = [f"{kind}: {moment}" for moment in _kill_at_random(local, most, rng)]
        local.finish()
        if found := losses(local):
            raise click.ClickException(f"in {folder}: {'; '.join(found)}")
    click.echo(f"{kind}: {len(kills)} kills, nothing lost, and a clean audit. Logs: {folder}")
    return kills


@click.command(help="Share the kills among federations of these KINDS, or of all.")
@click.argument("kinds", nargs=-1, type=click.Choice(list(SETTINGS)))
@click.option("--kills", default=100, show_default=True)
@click.option("--seed", default=0, show_default=True)
def main(kinds: tuple[str, ...], kills: int, seed: int) -> None:
    rng, done = random.Random(seed), Counter[str]()  # noqa: S311
    for place, kind in enumerate(kinds := kinds or tuple(SETTINGS), 1):
        while (left := kills * place // len(kinds) - done.total()) > 0:
            done.update(_play(kind, left, rng))
    for moment, count in sorted(done.items()):
        click.echo(f"{count:4} {moment}")


if __name__ == "__main__":
    main()
