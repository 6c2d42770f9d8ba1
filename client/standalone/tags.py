"""The first bytes of each kind of file, by which a command tells what it was given."""

from pathlib import Path

PROOF_TAG, OPENING_TAG, SEAL_TAG, EVALUATION_TAG = (
    b"COVEYPRF",
    b"COVEYOPN",
    b"COVEYSEL",
    b"COVEYEVL",
)


def tag_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(len(PROOF_TAG))
