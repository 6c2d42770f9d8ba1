"""Who contributes to each sum, worked out from the chain alone, for members and audits alike."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from covey.client.relay.contract import RelayContract
from covey.client.relay.plan import RelayPlan
from covey.client.relay.sums import SumRecord
from covey.coalition.summing.hearing import Hearing, Ruling
from covey.coalition.summing.round import Seat, SumRound
from covey.prover.bn254.points import empty_points
from covey.prover.kzg.srs import Srs


class RuledSum(NamedTuple):
    record: SumRecord
    hearing: Hearing
    ruling: Ruling


class Hearings:
    """Without a set-up it rules only until a member discloses a mask, and checks no parcel."""

    def __init__(self, contract: RelayContract, plan: RelayPlan, srs: Srs | None) -> None:
        self._contract, self._plan, self._srs = (
            contract,
            plan,
            srs or Srs(empty_points(0), plan.tau_g2),
        )
        self._latest: tuple[object, Hearing] | None = None

    def round_of(self, record: SumRecord) -> SumRound:
        keys = self._contract.sites.sum_keys(record.roster)
        seats = tuple(map(Seat, keys, record.weights))
        context = self._contract.sums.context(record.number)
        return SumRound(self._srs, self._plan.blocks, context, seats, record.most_seats)

    def hearing_of(self, record: SumRecord) -> Hearing:
        """The latest is kept, since it remembers what it has checked."""
        subject = record.footing, record.posted
        if self._latest is None or self._latest[0] != subject:
            self._latest = subject, Hearing(self.round_of(record), record.posted)
        return self._latest[1]

    def rule(self, records: Iterable[SumRecord]) -> Iterator[RuledSum]:
        """Rule on each sum with commitments. The first from a model binds later ones from it."""
        earlier = None
        for record in records:
            if record.posted:
                hearing = self.hearing_of(record)
                ruling = hearing.rule(record.reports, record.vouches, earlier)
                yield RuledSum(record, hearing, ruling)
                if record.agreed and record.agreed.moved:
                    earlier = None
                elif record.was_added and not ruling.void:
                    earlier = earlier or ruling.weights


def as_bits(seats: Iterable[int]) -> int:
    return sum(1 << seat for seat in seats)
