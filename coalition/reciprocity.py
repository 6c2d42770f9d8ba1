"""When a party stops serving a peer that takes neurons and serves none."""

from dataclasses import dataclass

ROUNDS_ON_CREDIT = 2


@dataclass(frozen=True)
class Credit:
    """What one peer owes this party.

    `repaid` is the last round in which the peer served. `owed` are the later rounds in which it was
    served. An outage in which neither gets anything thus costs neither its credit.
    """

    repaid: int = 0
    owed: tuple[int, ...] = ()

    def allows(self, number: int) -> bool:
        """Whether the peer is served in this round.

        A debtor gets another chance after 8 rounds, then 16, and so on. Two honest peers whose
        answers were lost both ways would otherwise wait for each other for good.
        """
        debt = len(self.owed)
        if debt < ROUNDS_ON_CREDIT or number in self.owed:
            return True
        return number >= self.owed[-1] + (2 << debt)

    def after_serving(self, number: int) -> "Credit":
        if number <= self.repaid or number in self.owed:
            return self
        return Credit(self.repaid, (*self.owed, number))

    def after_being_served(self, number: int) -> "Credit":
        return Credit(max(number, self.repaid), tuple(owed for owed in self.owed if owed > number))
