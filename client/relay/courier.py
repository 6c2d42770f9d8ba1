"""Fetching what one phase of a hidden sum needs from the other members, in time to act on it."""

import random
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TypeVar

from covey.client.base.background import for_each_in_time
from covey.client.relay.sum_store import SumStore, parcel_name, share_name
from covey.client.relay.sums import SumRecord
from covey.coalition.summing.hearing import Hearing, Route

Result = TypeVar("Result")

# Each member first asks only the next few seats for their shares, so that all send equally much.
_SECONDS_FOR_NEIGHBOURS = 20.0


@dataclass(frozen=True)
class Courier:
    """Fetches for `seat`. `expiry(part)` tests whether under that part of the phase is left."""

    files: SumStore
    record: SumRecord
    hearing: Hearing
    seat: int
    expiry: Callable[[float], Callable[[], bool]]

    def own_parcels(self, dealers: Sequence[int]) -> dict[int, bytes]:
        """This seat's signed parcels, by dealer."""
        parcels = self.from_dealers([(dealer, self.seat) for dealer in self._owing(dealers)])
        return {dealer: parcel for (dealer, _), parcel in parcels.items()}

    def from_dealers(self, routes: Sequence[Route]) -> dict[Route, bytes]:
        """The parcels that their dealers sign and deliver within half of the phase."""
        found: dict[Route, bytes | None] = {}

        def fetch(dealer: int, stop: threading.Event) -> None:
            for route in routes:
                if route[0] == dealer and not stop.is_set():
                    found[route] = self._parcel(route, [dealer], stop, is_unchecked=False)

        self._for_each({dealer for dealer, _ in routes}, fetch, self.expiry(1 / 2))
        self._keep(found.copy())
        kept = {route: self.files.get(self._name(route)) for route in routes}
        return {route: parcel for route, parcel in kept.items() if parcel is not None}

    def from_holders(self, routes: Sequence[Route]) -> dict[Route, bytes]:
        """Ask each holder once for what it complains of: its dealer may give others another."""
        once = threading.Event()
        once.set()

        def fetch(holder: int, _stop: threading.Event) -> list[tuple[Route, bytes]]:
            held = (route for route in routes if route[1] == holder)
            copies = ((at, self._fetch(self._name(at), [holder], bool, once)) for at in held)
            return [(route, parcel) for route, parcel in copies if parcel]

        holders = {holder for _, holder in routes}
        return dict(chain(*self._for_each(holders, fetch, self.expiry(3 / 4)).values()))

    def sound_parcels(self, dealers: Sequence[int]) -> dict[int, bytes]:
        """This seat's parcels, with each one that it lacked fetched from those who vouched."""
        record = self.record
        disputed = set(self.hearing.disputed(record.reports))

        def fetch(dealer: int, stop: threading.Event) -> bytes | None:
            vouchers = [one for one, bits in record.vouches.items() if bits >> dealer & 1]
            is_unchecked = (dealer, self.seat) in disputed or self.seat not in record.reports
            # Accomplices can vouch first, and each would then use up a request's whole time.
            random.shuffle(vouchers)
            sources = [*(one for one in vouchers if one != dealer), dealer]  # the suspect last
            return self._parcel((dealer, self.seat), sources, stop, is_unchecked)

        found = self._for_each(self._owing(dealers), fetch, self.expiry(1 / 2))
        self._keep({(dealer, self.seat): parcel for dealer, parcel in found.items()})
        return {dealer: parcel for dealer, parcel in found.items() if parcel}

    def shares(self, suffice: Callable[[dict[int, bytes]], bool]) -> dict[int, bytes]:
        """Members' shares of the sum, until they `suffice` or the phase ends."""
        number, seat = self.record.number, self.seat
        own = self.files.get(share_name(number, seat))
        shares = {seat: own} if own else {}

        def fetch(holder: int, stop: threading.Event) -> None:
            if share := self._fetch(share_name(number, holder), [holder], bool, stop):
                shares[holder] = share

        others = sorted(self.record.posted.keys() - {seat}, key=lambda one: (one < seat, one))
        neighbours = others[: self.hearing.round.needed - len(shares)]
        until, expired = time.monotonic() + _SECONDS_FOR_NEIGHBOURS, self.expiry(0)
        self._for_each(neighbours, fetch, lambda: time.monotonic() > until or expired())
        if not suffice(dict(shares)):
            rest = [one for one in others if one not in shares]
            self._for_each(rest, fetch, lambda: suffice(dict(shares)) or expired())
        return dict(shares)

    def _owing(self, dealers: Sequence[int]) -> Sequence[int]:
        """The first seats need no parcels: their masks are their shares."""
        return () if self.seat in self.hearing.round.free_seats else dealers

    def _parcel(
        self, route: Route, sources: Sequence[int], stop: threading.Event, is_unchecked: bool
    ) -> bytes | None:
        """A parcel that its dealer signed and, if `is_unchecked`, that fits the notice."""

        def is_good(parcel: bytes) -> bool:
            if is_unchecked:
                return bool(self.hearing.valid({route: parcel}))
            return self.hearing.is_signed(*route, parcel)

        if (parcel := self.files.get(name := self._name(route))) and is_good(parcel):
            return parcel
        return self._fetch(name, sources, is_good, stop)

    def _keep(self, found: dict[Route, bytes | None]) -> None:
        """Store the parcels that came in time.

        No fetching thread may store one. A dealer could hold its answer back into the next phase,
        and so replace a parcel that this member has vouched for.
        """
        for route, parcel in found.items():
            if parcel and self.files.get(self._name(route)) != parcel:
                self.files.put(self._name(route), parcel)

    def _name(self, route: Route) -> str:
        return parcel_name(self.record.number, *route)

    def _fetch(
        self,
        name: str,
        sources: Sequence[int],
        is_good: Callable[[bytes], bool],
        stop: threading.Event,
    ) -> bytes | None:
        members = [self.record.roster[seat] for seat in sources]
        return self.files.fetch(name, members, self.hearing.round.largest_message, is_good, stop)

    @staticmethod
    def _for_each(
        seats: Iterable[int],
        job: Callable[[int, threading.Event], Result],
        expired: Callable[[], bool],
    ) -> dict[int, Result]:
        done = for_each_in_time(map(str, seats), lambda name, stop: job(int(name), stop), expired)
        return {int(name): result for name, result in done.items()}
