"""The organizer of the exchange protocol. It sends a batch's inputs and labels, and no more."""

import logging
from dataclasses import dataclass

from covey.client.base.settings import InvalidConfig
from covey.client.chain.membership import hold_between_rounds
from covey.client.exchange.batches import Batches
from covey.client.exchange.clock import Clock, OutOfRound
from covey.client.exchange.contract import ExchangeContract
from covey.client.exchange.graph import members_graph
from covey.client.exchange.plan import Plan
from covey.client.exchange.pool import Pool
from covey.client.exchange.records import ExchangePhase, ExchangeStatus
from covey.client.federation.fixed_settings import require_ignored_unused
from covey.client.federation.member import Member
from covey.client.project.data import organizer_pool
from covey.client.project.folder import Project
from covey.prover.kzg.srs import Srs
from covey.prover.proof.batch_opening import open_batch
from covey.prover.proof.commitments import commit_batch

FEWEST_PARTIES = 2

logger = logging.getLogger(__name__)


def run_organizer(member: Member) -> ExchangeStatus:
    contract = ExchangeContract(member.chain, member.contract_address)
    contract.membership.require_organizer(member.address)
    plan = Plan.read(contract)
    schema = plan.manifest.data
    pool = Pool(schema.apply(organizer_pool(member.project, schema)), plan.architecture.input)
    clock = Clock(contract, member.sender)
    srs = plan.load_setup(member.project)
    batches = Batches(member.state)
    organizer = Organizer(member, contract, clock, plan, srs, pool, batches)
    organizer.take_stock()
    return clock.play_rounds(organizer.play_round)


@dataclass(frozen=True)
class Organizer:
    member: Member
    contract: ExchangeContract
    clock: Clock
    plan: Plan
    srs: Srs
    pool: Pool
    batches: Batches

    def take_stock(self) -> None:
        """Strike out what earlier rounds published, by the disk or else by the chain."""
        status, size = self.contract.status(), self.plan.terms.batch_size
        for number in range(1, status.round):
            if (sealed := self.batches.get(number)) is None:
                self.pool.spend(self.plan.batch(self.contract.batch(number)))
            elif self.batches.was_sent(number):
                self.pool.spend(self.plan.batch(sealed.inputs))
        logger.info(
            "The pool has %d unused inputs, which last %d rounds of %d; %d rounds are left to "
            "play, the closing one included.",
            len(self.pool),
            len(self.pool) // size,
            size,
            self.plan.terms.rounds + 1 - status.completed,
        )

    def play_round(self, number: int) -> None:
        contract, sender = self.contract, self.member.sender
        status = self.clock.reach(number, ExchangePhase.OPEN)
        if status.phase == ExchangePhase.OPEN and self.batches.get(number) is None:
            self._draw(number)
        if (sealed := self.batches.get(number)) is None:
            self.clock.outlast(number)
            self.pool.spend(self.plan.batch(contract.batch(number)))
            raise OutOfRound("the state folder lacks this round's batch")
        batch = self.plan.batch(sealed.inputs)
        commitment = commit_batch(self.srs, self.plan.circuit, batch)

        if status.phase == ExchangePhase.OPEN:
            batch_seal = contract.batch_seal(number, commitment, sealed.batch_salt)
            label_seal = contract.label_seal(number, sealed.labels, sealed.label_salt)
            self._open(number, batch_seal, label_seal)

        status = self.clock.reach(number, ExchangePhase.CHALLENGE)
        # From here on the batch counts as public: even a refused transaction shows it.
        self.batches.mark_sent(number)
        self.pool.spend(batch)
        if status.phase == ExchangePhase.CHALLENGE:
            opening = open_batch(self.srs, self.plan.circuit, batch, commitment)
            contract.publish_batch(
                sender, number, sealed.inputs, commitment, sealed.batch_salt, opening
            )
            logger.info("Round %d: published %d test inputs.", number, len(batch))

        if self.clock.reach(number, ExchangePhase.REVEAL).phase == ExchangePhase.REVEAL:
            contract.reveal_labels(sender, number, sealed.labels, sealed.label_salt)
            logger.info("Round %d: revealed the labels.", number)
        contract.settle(sender, number)

    def _draw(self, number: int) -> None:
        size = self.plan.terms.batch_size
        if len(self.pool) < size:
            raise InvalidConfig(
                f"organizer.pool has {len(self.pool)} unused inputs, and a round needs {size}: "
                "add to it and start again"
            )
        self.batches.keep(number, *self.pool.draw(size))

    def _open(self, number: int, batch_seal: bytes, label_seal: bytes) -> None:
        contract, sender = self.contract, self.member.sender
        if number == 1 and not self._all_have_joined():
            logger.info("Waiting until two or more parties are admitted, and all have joined.")
            self.member.chain.wait_until(self._all_have_joined)
        # Read anew, since this process may have waited long, and what a round publishes is final.
        edited = Project.load(self.member.project.folder)
        require_ignored_unused(edited.config, self.plan.manifest.data)
        with hold_between_rounds(self.member.state.path):
            sender.finish()
            status = contract.status()
            if (status.round, status.phase) != (number, ExchangePhase.OPEN):
                return
            if status.graph_outdated:
                settings = self.member.project.config.exchange.graph
                contract.set_graph(sender, *members_graph(settings, status.members))
            last_batch = len(self.pool) < 2 * self.plan.terms.batch_size
            contract.open_round(sender, number, batch_seal, label_seal, close_early=last_batch)
        logger.info("Round %d: opened for %d parties.", number, len(status.members))

    def _all_have_joined(self) -> bool:
        peers = self.contract.membership.directory().values()
        return len(peers) >= FEWEST_PARTIES and all(peers)
