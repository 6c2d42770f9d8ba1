"""Whom a set-up makes this user trust. The file alone cannot tell: one person can be many."""

from covey.prover.kzg.ceremony import Ceremony
from covey.prover.kzg.checked import OWN_RECEIPTS


def holds_own_contribution(ceremony: Ceremony) -> bool:
    return any(receipt.hex() in OWN_RECEIPTS for receipt in ceremony.receipts)


def describe_makers(ceremony: Ceremony) -> str:
    count = len(ceremony.contributions)
    start = "imported powers of unchecked history, then " if ceremony.is_adopted else ""
    return f"The set-up was made from {start}{count} contribution{'s' * (count != 1)}."


def describe_trust(ceremony: Ceremony, forged: str = "scores and neurons") -> str:
    if holds_own_contribution(ceremony):
        return "The set-up holds a contribution of yours, so nobody else can know its secret."
    return (
        "The set-up holds no contribution that you made on this machine. Whoever made it could "
        f"forge {forged}, unless one of its makers was honest; "
        "`covey setup contribute`, before the set-up is used, rules that out."
    )
