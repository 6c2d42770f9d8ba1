"""The added rounds to which a party's operator has agreed, which nothing on chain can raise.

Each agreement is an empty file that bears its number, so it can be made while the party runs.
"""

from dataclasses import replace

from covey.client.base.state import StateReader
from covey.client.exchange.plan import Plan
from covey.prover.files import write_private

_FOLDER = "added-rounds"


def agree(state: StateReader, added: int) -> None:
    write_private(state.path / _FOLDER / str(added), b"")


def agreed(state: StateReader) -> list[int]:
    """The added rounds of each agreement, from that at joining to the latest."""
    return sorted(map(int, state.names(_FOLDER)))


def extended(plan: Plan, added: int) -> Plan:
    return replace(plan, terms=replace(plan.terms, rounds=plan.terms.rounds + added))
