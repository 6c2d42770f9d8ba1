"""Making a set-up file."""

from pathlib import Path

from covey.prover.kzg.ceremony import Ceremony
from covey.prover.kzg.checked import OWN_RECEIPTS
from covey.prover.kzg.srs import InvalidSetup
from covey.prover.kzg.srs_file import save_ceremony


def new_setup(path: Path | str, power: int, *, force: bool = False) -> Ceremony:
    """Start a ceremony of 2^power powers. Until others contribute, its users trust you alone."""
    protect_setup(Path(path), force)
    return save_contribution(Ceremony.begin(power), Path(path))


def protect_setup(path: Path, force: bool) -> None:
    """Refuse to replace a set-up: commitments and contracts need it, and it cannot be remade."""
    if not force and path.exists() and path.stat().st_size:
        raise InvalidSetup(f"{path} exists: choose another name, or replace it with --force")


def save_contribution(ceremony: Ceremony, path: Path) -> Ceremony:
    save_ceremony(ceremony, path)
    OWN_RECEIPTS.add(ceremony.receipts[-1].hex())
    return ceremony
