"""Whom a set-up makes this user trust. The file alone cannot tell: one person can be many."""

from covey.prover.kzg.ceremony import Ceremony
from covey.prover.kzg.checked import is_own_receipt


def describe_trust(ceremony: Ceremony) -> str:
    if any(map(is_own_receipt, ceremony.receipts)):
        return "The set-up holds a contribution of yours, so nobody else can know its secret."
    return (
        "The set-up holds no contribution that you made on this machine. Whoever made it could "
        "forge scores and neurons, unless one of its makers was honest; "
        "`covey setup contribute`, before the deployment, rules that out."
    )
