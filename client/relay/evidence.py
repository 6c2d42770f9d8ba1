"""Signed parcels and shares that do not fit their signer's commitments, kept for audits."""

from collections.abc import Iterator

from covey.client.base.state import StateFolder, StateReader
from covey.client.relay.hearings import RuledSum
from covey.coalition.summing.total import Adding

_FOLDER = "evidence"


def keep_evidence(state: StateFolder, name: str, content: bytes) -> None:
    """Keep a file of the sum's store for good."""
    state.write(f"{_FOLDER}/{name}", content)


def convictions(state: StateReader, ruled: RuledSum) -> Iterator[tuple[int, str]]:
    """Each seat that the folder's evidence convicts in this sum, checked again, with the cause."""
    record, hearing, ruling = ruled
    for name in state.names(_FOLDER):
        number, kind, *seats = name.split("-")
        if int(number) != record.number or (content := state.read(f"{_FOLDER}/{name}")) is None:
            continue
        signer, holder = int(seats[0]), int(seats[-1])
        if kind == "parcel" and hearing.convicts(signer, holder, content):
            yield signer, "it signed a parcel that does not fit its commitments"
        if (
            kind == "share"
            and not ruling.void
            and Adding(hearing, ruling).convicts(holder, content)
        ):
            yield signer, "it signed a share of the sum that does not fit the commitments"
