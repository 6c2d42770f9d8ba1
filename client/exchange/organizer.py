"""The organizer of the exchange protocol. It shows its test batches to the members alone."""

import logging
from dataclasses import dataclass
from functools import lru_cache

from covey.client.base.state import StateError
from covey.client.chain.connection import Chain
from covey.client.chain.membership import hold_between_rounds
from covey.client.chain.overtaken import unless_overtaken
from covey.client.exchange.agreed_rounds import extended
from covey.client.exchange.batches import BATCHES, BlindedBatch
from covey.client.exchange.clock import Clock
from covey.client.exchange.contract import ExchangeContract
from covey.client.exchange.delivery import COURIER, deliver
from covey.client.exchange.graph import members_graph
from covey.client.exchange.old_rounds import note_batch, noted_batch
from covey.client.exchange.plan import Plan
from covey.client.exchange.pool import Pool
from covey.client.exchange.records import ExchangePhase, ExchangeStatus, PostedBatch
from covey.client.exchange.used_inputs import strike_out_earlier
from covey.client.federation.fixed_settings import require_ignored_unused
from covey.client.federation.member import Member
from covey.client.peers.identity import Identity
from covey.client.project.data import organizer_pool
from covey.client.project.folder import Project
from covey.client.project.manifest import Manifest
from covey.prover.kzg.srs import Srs

FEWEST_PARTIES = 2

logger = logging.getLogger(__name__)


def run_organizer(member: Member) -> ExchangeStatus:
    contract = ExchangeContract(member.chain, member.contract_address)
    contract.membership.require_organizer(member.address)
    deployed, clock = Plan.read(contract), Clock(contract, member.sender)
    srs = deployed.load_setup(member.project)
    with member.calling(COURIER) as identity:

        @lru_cache(maxsize=1)
        def organizer(added: int) -> Organizer:
            """Made anew when rounds are added, since the pool may have grown for them."""
            plan = extended(deployed, added)
            pool = _read_pool(member.project, member.chain, member.manifest, plan)
            made = Organizer(member, contract, clock, plan, srs, pool, identity)
            made.take_stock()
            return made

        organizer(contract.membership.extension().added)  # A fault shows before any waiting.
        return clock.play_rounds(
            lambda number: organizer(contract.membership.extension().added).play_round(number)
        )


def require_lasting_pool(project: Project, chain: Chain, address: str, added: int) -> None:
    """Refuse added rounds for which a new federation's pool would be refused."""
    contract = ExchangeContract(chain, address)
    plan, manifest = Plan.read(contract), Manifest.decode(contract.manifest(), project)
    _read_pool(project, chain, manifest, extended(plan, added)).batch_size(plan.circuit.batch_size)


def _read_pool(project: Project, chain: Chain, manifest: Manifest, plan: Plan) -> Pool:
    schema = manifest.data
    examples = schema.apply(organizer_pool(project, schema))
    pool = Pool(examples, plan.encoding(schema), schema, plan.metric, plan.terms.batches)
    strike_out_earlier(pool, project, chain, manifest)
    return pool


@dataclass(frozen=True)
class Organizer:
    member: Member
    contract: ExchangeContract
    clock: Clock
    plan: Plan
    srs: Srs
    pool: Pool
    identity: Identity

    def take_stock(self) -> None:
        """Strike out every batch that may have left this machine."""
        state, status = self.member.state, self.contract.status()
        for record in map(self.contract.round, range(1, status.round + 1)):
            if record.batch and BATCHES.get(state, record.batch.digest) is None:
                raise StateError(
                    f"{state.path / BATCHES.file_name(record.batch.digest)} is gone, so the inputs "
                    f"of round {record.number} could be drawn again: restore it, or copy it from "
                    "a party's state folder"
                )
        for name in state.names(BATCHES.folder):
            content = state.read(f"{BATCHES.folder}/{name}") or b""
            self.pool.spend(BlindedBatch.decode(self.plan, content).inputs)
        logger.info(
            "The pool has %d unused inputs, which last %d rounds of %d; %d rounds are left to "
            "play, the closing one included.",
            len(self.pool),
            len(self.pool) // self.plan.circuit.batch_size,
            self.plan.circuit.batch_size,
            self.plan.terms.rounds + 1 - status.completed,
        )

    def play_round(self, number: int) -> None:
        while (status := self.clock.reach(number, ExchangePhase.OPEN)).phase == ExchangePhase.OPEN:
            self._drawn(number, status)  # No round opens without a batch.
            with unless_overtaken(["TooManyAway"]):
                self._open(number)

        status = self.clock.reach(number, ExchangePhase.CHALLENGE)
        if status.phase == ExchangePhase.CHALLENGE:
            self._post(number, self._drawn(number, status))

        # A status is read from confirmed blocks, so the commitments are final by now.
        if self.clock.reach(number, ExchangePhase.PROVE).phase == ExchangePhase.PROVE:
            self._deliver(number)

    def _drawn(self, number: int, status: ExchangeStatus) -> bytes:
        """The round's batch. The first that is drawn stands."""

        def draw() -> bytes:
            examples = self.pool.draw(self.plan.circuit.batch_size, status.batches_left)
            return BlindedBatch.of(self.plan, *examples).encode()

        state = self.member.state
        used = (digest := noted_batch(state, number)) and BATCHES.get(state, digest)
        return used or state.once(f"rounds/{number}/batch", draw)

    def _post(self, number: int, content: bytes) -> None:
        batch = BlindedBatch.decode(self.plan, content)
        seed = self.contract.probe_seed(self.contract.round(number))
        commitment = batch.commit(self.plan, self.srs, seed).commitment
        # From here on the batch counts as used.
        digest = BATCHES.put(self.member.state, content)
        self.pool.spend(batch.inputs)
        note_batch(self.member.state, number, digest)
        self.member.state.remove(f"rounds/{number}/batch")
        posted = PostedBatch(commitment, digest, self.identity.fingerprint)
        self.contract.post_batch(self.member.sender, number, posted)

    def _deliver(self, number: int) -> None:
        record = self.contract.round(number)
        if record.batch and (content := BATCHES.get(self.member.state, record.batch.digest)):
            reached = deliver(
                self.identity,
                self.contract.membership,
                record.commitments,
                content,
                lambda: self.clock.has_proving_ended(number),
            )
            logger.info(
                "Round %d: delivered the batch to %d of %d parties.",
                number,
                len(reached),
                len(record.commitments),
            )

    def _open(self, number: int) -> None:
        contract, sender = self.contract, self.member.sender
        if number == 1 and not self._all_have_joined():
            logger.info("Waiting until two or more parties are admitted, and all have joined.")
            self.member.chain.wait_until(self._all_have_joined)
        if self._are_too_many_away():
            logger.info("Round %d: waiting for paused parties to return.", number)
            contract.wait(sender, lambda now: now.round > number or not self._are_too_many_away())
        # Read anew, since this process may have waited long, and what members have seen is final.
        edited = Project.load(self.member.project.folder)
        require_ignored_unused(edited.config, self.member.manifest.data)
        with hold_between_rounds(self.member.state.path):
            sender.finish()
            status = contract.status()
            if (status.round, status.phase) != (number, ExchangePhase.OPEN):
                return
            contract.membership.remove_leavers(sender)
            if (status := contract.status()).graph_outdated:
                settings = self.member.project.config.exchange.graph
                contract.set_graph(sender, *members_graph(settings, status.members))
            last_batch = len(self.pool) < 2 * self.plan.circuit.batch_size
            contract.open_round(sender, number, close_early=last_batch)
        logger.info("Round %d: opened for %d parties.", number, len(status.members))

    def _all_have_joined(self) -> bool:
        away, members = self.contract.membership.away(), self.contract.membership.directory()
        peers = [peer for member, peer in members.items() if member not in away]
        return len(peers) >= FEWEST_PARTIES and all(peers)

    def _are_too_many_away(self) -> bool:
        away = self.contract.membership.away()
        return bool(away) and len(self.contract.membership.members()) - len(away) < FEWEST_PARTIES
