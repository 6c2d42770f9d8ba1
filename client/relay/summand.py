"""One member's part in a hidden sum: commit, check, vouch if need be, and add.

Each step starts from the chain and the state folder alone. Whatever a transaction says that this
member holds is on disk before it, and so is whatever limits the shares that it may give later.
"""

import hashlib
import logging
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from covey.client.base.state import StateFolder, StateRecord
from covey.client.chain.transactions import Sender
from covey.client.federation.own_rounds import note_round
from covey.client.relay.contract import RelayContract, RelayStatus
from covey.client.relay.courier import Courier
from covey.client.relay.course import Course
from covey.client.relay.course_store import CourseStore
from covey.client.relay.evidence import keep_evidence
from covey.client.relay.hearings import Hearings, RuledSum, as_bits
from covey.client.relay.learner import RelayLearner
from covey.client.relay.moment import NO_HASH, RelayPhase
from covey.client.relay.store import ModelStore
from covey.client.relay.sum_store import SumStore, parcel_name, share_name
from covey.client.relay.sums import SumOutcome, SumRecord
from covey.client.relay.terms import RelayTerms
from covey.client.training.loss import TrainingError
from covey.client.training.weights import InvalidWeights
from covey.coalition.summing.dealing import Posted, deal
from covey.coalition.summing.hearing import Ruling
from covey.coalition.summing.keys import SumKey
from covey.coalition.summing.total import Adding

logger = logging.getLogger(__name__)


class KeptDealing(StateRecord):
    """A commitment with its proof. Its parcels are in the store, under their own names."""

    footing: bytes
    commitment: bytes
    notice: bytes
    proof: bytes


@dataclass(frozen=True)
class Summand:
    """`colluders` is how many a sum must withstand before this member gives it an update."""

    contract: RelayContract
    terms: RelayTerms
    circuit: bytes
    hearings: Hearings
    sender: Sender
    key: SumKey
    state: StateFolder
    files: SumStore
    courses: CourseStore
    models: ModelStore
    learner: RelayLearner
    colluders: int

    @property
    def actions(self) -> dict[RelayPhase, Callable[[RelayStatus], None]]:
        return {
            RelayPhase.COMMIT: self.commit,
            RelayPhase.CHECK: self.check,
            RelayPhase.VOUCH: self.vouch,
            RelayPhase.ADD: self.add,
        }

    def commit(self, status: RelayStatus) -> None:
        record, seat = self._present(status)
        self.files.drop_before(record.number)
        if (tolerated := self.hearings.round_of(record).tolerated) < self.colluders:
            self._hold_back(status, tolerated)
        elif kept := self._kept_dealing(record) or self._deal(status, record, seat):
            posted = Posted(record.weights[seat], kept.commitment, kept.notice)
            self.contract.sums.commit(self.sender, status.moment, self.circuit, posted, kept.proof)
            logger.info("Round %d: committed an update.", record.number)
        else:
            self.contract.sums.sit_out(self.sender, status.moment)

    def check(self, status: RelayStatus) -> None:
        # With another key, this member would accuse honest dealers.
        if self._has_key():
            courier = self._courier(status)
            parcels = courier.own_parcels(courier.hearing.dealers)
            report = courier.hearing.check(courier.seat, self.key, parcels)
            self.contract.sums.check(self.sender, status.moment, report)

    def vouch(self, status: RelayStatus) -> None:
        courier = self._courier(status)
        record, hearing = courier.record, courier.hearing
        routes = hearing.disputed(record.reports)
        shown, parcels = courier.from_holders(routes), courier.from_dealers(routes)
        dealers = hearing.vouch(record.reports, parcels)
        for copies in shown, parcels:
            for route in copies.keys() - hearing.valid(copies).keys():
                if hearing.is_signed(*route, copies[route]):
                    keep_evidence(self.state, parcel_name(record.number, *route), copies[route])
                    dealers &= ~as_bits(route[:1])
        self.contract.sums.vouch(self.sender, status.moment, dealers)

    def add(self, status: RelayStatus) -> None:
        *_, ruled = self.hearings.rule(self.contract.sums.recent(status.block))
        record, _, ruling = ruled
        for seat, cause in (ruling.absent | ruling.cheats).items():
            logger.warning("Round %d is without %s: %s.", record.number, record.roster[seat], cause)
        if ruling.void:
            logger.warning("Round %d is void: %s.", record.number, ruling.void)
            self.contract.sums.add(self.sender, status.moment, SumOutcome())
        elif outcome := self._outcome(status, ruled):
            self.contract.sums.add(self.sender, status.moment, outcome)
            logger.info("Round %d: added %d updates.", record.number, len(ruling.contributors))

    def disowns(self, status: RelayStatus) -> bool:
        """Whether this member opened the round's sum, and the proposal is something else."""
        own = self.files.get(f"{status.moment.round}-proposal")
        return status.parallel and own is not None and own != status.proposal

    def keep_course(self, status: RelayStatus) -> None:
        """Fetch the latest course, so that no few members can withhold it, and drop old ones."""
        digest = self.contract.sums.course(status.block)
        if digest != NO_HASH:
            self.courses.keep_latest(digest, self.contract.expiry(status.moment))

    def _hold_back(self, status: RelayStatus, tolerated: int) -> None:
        """Sit out while the others still get sums. Else wait: void rounds would end the relay."""
        number, count = status.moment.round, status.decisions
        logger.warning(
            "Round %d: giving no update. So few have joined that its sum withstands %d colluders, "
            "and this member agreed to %d. To accept that, set relay.colluders and start again.",
            number,
            tolerated,
            self.colluders,
        )
        if any(one.round == number - 1 for one in self.contract.history(max(count - 1, 0), count)):
            self.contract.sums.sit_out(self.sender, status.moment)

    def _present(self, status: RelayStatus) -> tuple[SumRecord, int]:
        record = self.contract.sums.recent(status.block)[-1]
        return record, record.roster.index(self.sender.address)

    def _courier(self, status: RelayStatus, record: SumRecord | None = None) -> Courier:
        record = record or self._present(status)[0]
        hearing, seat = self.hearings.hearing_of(record), record.roster.index(self.sender.address)

        def expiry(part: float) -> Callable[[], bool]:
            return self.contract.expiry(status.moment, part * self.terms.deadlines.sum)

        return Courier(self.files, record, hearing, seat, expiry)

    def _has_key(self) -> bool:
        if self.contract.sites.sum_keys([self.sender.address]) == [self.key.public]:
            return True
        logger.warning("This state folder lacks the key on chain, so it adds to no sum.")
        return False

    def _course(self, status: RelayStatus, record: SumRecord) -> Course | None:
        expired = self.contract.expiry(status.moment)
        if record.course != NO_HASH:
            return self.courses.course(record.course, expired)
        weights = self.models.fetch(status.model, status.partner, expired)
        return None if weights is None else self.courses.first(weights)

    def _kept_dealing(self, record: SumRecord) -> KeptDealing | None:
        if (stored := self.files.get(f"{record.number}-dealing")) is None:
            return None
        kept, _ = KeptDealing.decode(stored)
        return kept if kept.footing == record.footing else None

    def _deal(self, status: RelayStatus, record: SumRecord, seat: int) -> KeptDealing | None:
        """Train, and split the update into parcels. None to sit this round out."""
        number, address = record.number, self.sender.address
        try:
            if not self._has_key() or (course := self._course(status, record)) is None:
                return None
            update = self.learner.update(course, record.weights[seat])
        except (TrainingError, InvalidWeights) as error:
            logger.warning("Round %d: sitting out, since %s.", number, error)
            return None
        if update is None:
            return None
        note_round(self.state, number, loss=self.learner.loss())
        context = self.contract.sums.proof_context(number, address)
        dealing = deal(self.hearings.round_of(record), seat, self.key, update, context)
        for holder, parcel in enumerate(dealing.parcels):
            self.files.put(parcel_name(number, seat, holder), parcel)
        kept = KeptDealing(
            footing=record.footing,
            commitment=dealing.posted.commitment,
            notice=dealing.posted.notice,
            proof=dealing.proof,
        )
        self.files.put(f"{number}-dealing", kept.encode())
        return kept

    def _outcome(self, status: RelayStatus, ruled: RuledSum) -> SumOutcome | None:
        """Give this member's share, open the sum, and keep the course and the proposal."""
        record, hearing, ruling = ruled
        if (course := self._course(status, record)) is None:
            return None
        adding = Adding(hearing, ruling)
        if not self._may_open(course, ruled):
            logger.warning(
                "Round %d: giving no share. This member has helped to open another sum of this "
                "round or from this model, and the difference of the two would show updates.",
                record.number,
            )
            return SumOutcome()
        courier = self._courier(status, record)
        self._give_share(courier, ruling, adding)
        if (total := self._open(courier, adding)) is None:
            logger.warning("Round %d: too few members gave their shares in time.", record.number)
            return None
        weights = [record.weights[seat] for seat in ruling.contributors]
        after = course.after(total, weights, self.terms.momentum)
        model = self.models.put(after.proposal)
        self.files.put(f"{record.number}-proposal", model)
        moved = after.start != course.start
        return SumOutcome(
            model, self.courses.put(after.dump()), as_bits(ruling.contributors), moved
        )

    def _may_open(self, course: Course, ruled: RuledSum) -> bool:
        """Whether the contributors are those of any earlier share, whatever the chain now says."""
        weights = sorted((key.hex(), weight) for key, weight in ruled.ruling.weights.items())
        digest = hashlib.sha256(repr(weights).encode()).digest()
        subjects = ruled.record.number, hashlib.sha256(course.start).hexdigest()
        return all(self.state.once(f"opened/{one}", lambda: digest) == digest for one in subjects)

    def _give_share(self, courier: Courier, ruling: Ruling, adding: Adding) -> None:
        parcels = courier.sound_parcels(ruling.contributors)
        if share := adding.share(courier.seat, self.key, parcels):
            self.files.put(share_name(courier.record.number, courier.seat), share)

    def _open(self, courier: Courier, adding: Adding) -> NDArray[np.int32] | None:
        record, totals = courier.record, dict[int, NDArray[np.int32] | None]()

        def opened(shares: dict[int, bytes]) -> NDArray[np.int32] | None:
            if len(shares) not in totals:
                totals[len(shares)] = adding.open(shares)
            return totals[len(shares)]

        shares = courier.shares(lambda so_far: opened(so_far) is not None)
        total = opened(shares)
        if total is None or len(shares) > courier.hearing.round.needed:
            for holder, share in shares.items():
                if adding.convicts(holder, share):
                    logger.warning("%s signed a wrong share of the sum.", record.roster[holder])
                    keep_evidence(self.state, share_name(record.number, holder), share)
        return total
