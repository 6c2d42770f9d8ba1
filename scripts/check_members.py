"""Play a federation whose members come and go, and then another that starts from its models.

    python -m scripts.check_members exchange DIR
    python -m scripts.check_members relay DIR --epsilon 8

Of five members, one leaves, one pauses and returns, and one moves to a new key in the middle of a
round, while the rounds are extended from two to three. No round may be lost, and the audit must be
clean. With --epsilon, all train under that budget, which must outlast every change.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import click
from eth_account import Account
from eth_account.signers.local import LocalAccount

from covey.client import api
from covey.client.base.state import StateReader
from covey.client.chain.membership import RetiredKey, hold_between_rounds
from covey.client.exchange.contract import ExchangeContract
from covey.client.federation.member import INHERITED_MODEL
from covey.client.relay.contract import RelayContract
from covey.client.relay.record import Record
from covey.client.training.privacy_settings import ACCOUNT

ROUNDS = 3


def require(holds: object, claim: str) -> None:
    if not holds:
        raise click.ClickException(f"not so: {claim}")
    click.echo(f"ok: {claim}")


class Consortium:
    def __init__(self, project: api.Project, organizer: LocalAccount) -> None:
        self.project, self.organizer, self.watched = project, organizer, api.watch(project)
        self.running: dict[str, api.Background] = {}

    def start(self, key: LocalAccount) -> None:
        self.running[key.address] = member = api.Background()
        if key is self.organizer:
            member.start(api.run_organizer, self.project, key)
        else:
            data = self.project.folder / "data/sample-party-1.csv"
            member.start(api.run_party, self.project, key, consent=True, data=data)

    def stop(self, key: LocalAccount) -> None:
        self.running.pop(key.address).stop()

    def reach(self, number: int, *, opened: bool) -> None:
        def is_reached() -> bool:
            for member in self.running.values():
                member.wait(0)  # raises its error
            status = self.watched.status()
            return status.over or (status.round, status.phase != "open") >= (number, opened)

        self.watched.chain.wait_until(is_reached)

    @contextmanager
    def during(self, number: int) -> Iterator[None]:
        """Runs the block once the round has opened, and before the next one does."""
        self.reach(number, opened=True)
        with hold_between_rounds(self.project.state_path(self.organizer.address)):
            require(self.watched.status().round <= number + 1, f"round {number} has opened")
            yield


def come_and_go(group: Consortium, keys: list[LocalAccount], new_key: LocalAccount) -> None:
    project, (leaver, pauser, mover, *others) = group.project, keys
    api.admit(project, group.organizer, *(key.address for key in keys))
    for key in (group.organizer, *keys):
        group.start(key)
    with group.during(1):
        group.stop(mover)
        api.move_key(project, mover, new_key)
        group.start(new_key)
        api.leave(project, leaver)
        api.pause(project, pauser)
        api.extend_rounds(project, group.organizer, ROUNDS)
        for key in (leaver, pauser, new_key, *others):
            require(not group.watched.status().details["rounds_added"], "the offer waits")
            api.accept_rounds(project, key, consent=True)
        with suppress(RetiredKey):
            api.pause(project, mover)
        require(group.watched.status().details["paused"] == [pauser.address], "one has paused")
        group.reach(2, opened=False)
        group.stop(pauser)
    with group.during(2):
        require(pauser.address not in group.watched.status().awaited, "it is not awaited")
        api.resume(project, pauser)
        group.reach(3, opened=False)
        group.start(pauser)
    group.reach(ROUNDS + 2, opened=True)
    require(all(member.wait(600) for member in group.running.values()), "every process has ended")


def players_by_round(watched: api.Observer) -> list[set[str]]:
    """Who merged, or was in the sum that was put to the vote."""
    if watched.protocol == "exchange":
        contract = ExchangeContract(watched.chain, watched.address)
        return [set(contract.round(number + 1).merged) for number in range(ROUNDS)]
    record = Record(RelayContract(watched.chain, watched.address))
    return [set(record.sums[turn.number].contributors) for turn, _ in record.decided()]


def steps_charged(project: api.Project, account: str) -> int:
    """The steps and votes in a member's privacy account."""
    charges = StateReader(project.state_path(account)).read_json(ACCOUNT) or ()
    return sum(steps for *_, steps in charges)


def follow_on(project: api.Project, organizer: LocalAccount, keys: list[LocalAccount]) -> None:
    one_round = project.overridden({f"{project.config.protocol}.rounds": 1})
    api.deploy(one_round, organizer, continuing=True)
    api.admit(one_round, organizer, *(key.address for key in keys))
    group = Consortium(one_round, organizer)
    for key in (organizer, *keys):
        group.start(key)
    group.reach(ROUNDS + 2, opened=True)
    models = (project.state_path(key.address) / INHERITED_MODEL for key in keys)
    require(all(model.is_file() for model in models), "the next federation took the models over")
    require(all(member.wait(600) for member in group.running.values()), "it has ended")
    require(not group.watched.audit().findings, "its audit is clean")


@click.command(help=__doc__)
@click.argument("protocol", type=click.Choice(["exchange", "relay"]))
@click.argument("folder", type=Path)
@click.option("--epsilon", type=float)
def main(protocol: str, folder: Path, epsilon: float | None) -> None:
    logging.basicConfig(level="INFO", format="%(asctime)s %(message)s")
    organizer, new_key, *keys = (Account.create() for _ in range(7))
    own = {"test_inputs": 32} if protocol == "exchange" else {"pause": 0}
    with api.local_chain(folder / "chain", fund=[organizer.address]) as chain:
        settings: dict[str, Any] = {
            "chain": {"url": chain.url},
            protocol: {"rounds": ROUNDS - 1, **own},
        }
        if epsilon:
            settings["privacy"] = {"epsilon": epsilon, "delta": 1e-5}
        project = api.new_project(
            folder / "project", example="clinic", protocol=protocol, **settings
        )
        api.new_setup(project.folder / "setup.srs", 13)
        api.deploy(project, organizer)
        group = Consortium(project, organizer)
        come_and_go(group, keys, new_key)

        leaver, pauser, *steady = (key.address for key in keys)
        expected = [{leaver, pauser, *steady}, {*steady}, {pauser, *steady}]
        require(players_by_round(group.watched) == expected, "no round was lost, by any member")
        audit = group.watched.audit()
        require(not audit.findings and audit.checked["extensions"] == 1, audit.summary)
        group.watched.report(folder / "report.html")
        require(new_key.address in (folder / "report.html").read_text(), "the report has the key")
        paused, moved, stayed = (steps_charged(project, key.address) for key in keys[1:4])
        follow_on(project, organizer, [new_key, *keys[3:]])
        if epsilon:
            # An exchange's budget lasts the first two rounds, so the pauser too spends all of it.
            least = paused + (protocol == "relay")
            require(0 < least <= min(moved, stayed), "a pause is free; a new key resets nothing")
            require(steps_charged(project, new_key.address) >= moved, "the account carries over")


if __name__ == "__main__":
    main()
