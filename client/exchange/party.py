"""A party of the exchange protocol. Each step asks the chain and the disk whether it is done."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress

from covey.client.base.background import end_in_time, in_background
from covey.client.base.settings import InvalidConfig
from covey.client.exchange import old_rounds
from covey.client.exchange.agreed_rounds import agree, agreed, extended
from covey.client.exchange.batches import BlindedBatch, WrongBatch, file_size
from covey.client.exchange.checkpoint import Checkpoint, SavePoint, stored_opening
from covey.client.exchange.clock import Clock, OutOfRound
from covey.client.exchange.contract import ExchangeContract
from covey.client.exchange.delivery import Callers, Inbox
from covey.client.exchange.disclosure import disclosure
from covey.client.exchange.fitting import as_received
from covey.client.exchange.plan import Plan
from covey.client.exchange.records import (
    AWAITED_STAGES,
    ExchangePhase,
    ExchangeStatus,
    RoundRecord,
    Stage,
)
from covey.client.exchange.slices import send_slices
from covey.client.exchange.swap import Fetched, Mate, Swap, SwapRound
from covey.client.federation.architecture import as_committed, without_scales
from covey.client.federation.member import INHERITED_MODEL, Consent, Member, NotJoined
from covey.client.federation.own_rounds import note_round
from covey.client.peers.store import digest_of
from covey.client.project.data import party_examples
from covey.client.project.federation_model import initial_model
from covey.client.project.model_code import training_step
from covey.client.training.learner import Learner, Received
from covey.client.training.weights import load_weights
from covey.coalition.score import MILLION
from covey.prover.circuit.cost import estimate_gas
from covey.prover.kzg.srs import Srs
from covey.prover.layers.base import InvalidNetwork
from covey.prover.proof.commitments import (
    ModelCommitment,
    ModelOpening,
    commit_model,
)
from covey.prover.proof.data import DataOpening
from covey.prover.proof.prover import prove_tallies
from covey.prover.tallies.task import InvalidTask

_ANSWERED = "answered"

logger = logging.getLogger(__name__)


def run_party(member: Member, consent: Consent) -> ExchangeStatus:
    """Check code, circuit, set-up, model and data, then join and play every round."""
    contract = ExchangeContract(member.chain, member.contract_address)
    contract.check_code()
    plan = Plan.read(contract)
    srs = plan.load_setup(member.project)
    # The privacy budget stays spread over the rounds that there were when this party joined.
    added = min(agreed(member.state), default=contract.membership.extension().added)
    learner = _learner(member, extended(plan, added))
    if (status := contract.status()).over:
        return status
    parties = len({*status.members, member.address})
    member.ask_consent(disclosure(extended(plan, added), member.project, parties), consent)
    agree(member.state, added)
    checkpoint = Checkpoint(member.state, learner)
    accept_loss = member.project.config.party.accept_loss
    checkpoint.require_current(*contract.last_rounds(member.address), accept_loss)
    callers = Callers(contract.membership)
    with member.serving(callers) as (identity, server):
        size = file_size(plan.circuit, plan.card.task)
        inbox = Inbox(member.state, identity, server, callers, size)
        swap = Swap(server, identity, contract.membership.peer, member.state, srs)
        clock = Clock(contract, member.sender)
        party = Party(member, contract, clock, plan, srs, learner, checkpoint, inbox, swap)
        return clock.play_rounds(party.play_round)


def _learner(member: Member, plan: Plan) -> Learner:
    project, config = member.project, member.project.config
    learner = Learner(
        initial_model(project, member.manifest, plan.terms.initial_model_hash),
        plan.encoding(member.manifest.data),
        party_examples(project, member.manifest.data),
        config.training,
        config.merge,
        training_step(project),
        member.private_training(plan.terms.rounds),
    )
    if without_scales(learner.architecture) != plan.architecture:
        raise InvalidConfig(f"{config.model.code} builds another architecture than that on chain")
    frozen = tuple(compress(plan.architecture.weight_shapes, learner.frozen_layers))
    if frozen != plan.rule.frozen:
        raise InvalidConfig(
            f"{config.model.code} freezes layers {list(frozen)}, but the federation fixed layers "
            f"{list(plan.rule.frozen)} as frozen; `covey inspect` shows their numbers"
        )
    if (inherited := member.state.read(INHERITED_MODEL)) is not None:
        load_weights(learner.module, inherited)
    return learner


@dataclass(frozen=True)
class Party:
    member: Member
    contract: ExchangeContract
    clock: Clock
    plan: Plan
    srs: Srs
    learner: Learner
    checkpoint: Checkpoint
    inbox: Inbox
    swap: Swap

    def play_round(self, number: int) -> None:
        try:
            self._play(number)
        except OutOfRound as reason:
            note_round(self.member.state, number, outcome=str(reason))
            raise

    def _play(self, number: int) -> None:
        contract, sender = self.contract, self.member.sender
        if old_rounds.is_forgotten(self.member.state, number):
            raise OutOfRound("the chain has gone back to a round that this party played long ago")
        self.swap.withdraw()
        self.inbox.await_nothing()
        contract.membership.require_staying(sender.address)

        status = self.clock.reach(number, ExchangePhase.COMMIT)
        is_due = self._is_due(status, ExchangePhase.COMMIT)
        opening = self._train_and_commit(number, status.closing) if is_due else None

        status = self.clock.reach(number, ExchangePhase.PROVE)
        is_due = self._is_due(status, ExchangePhase.PROVE)
        record = contract.round(number)
        batch, data = self._receive(record)
        opening = self._committed_opening(record, opening)
        if is_due:
            self._prove(record, opening, data)
        if status.closing:
            return

        self.clock.reach(number, ExchangePhase.EXCHANGE)
        record = contract.round(number)
        if sender.address not in record.scores:
            raise OutOfRound("its proof was false or not checked in time; sitting this round out")
        # Only now, since an export needs the last model that was scored.
        kept = range(number + 1 - self.member.project.config.party.keep_rounds, number + 1)
        old_rounds.keep_only(self.member.state, kept, contract.game_seed)
        coalition = self._coalition(record, opening)
        self.swap.offer(coalition)
        if not self.checkpoint.has(number, SavePoint.MERGED):
            self._fetch_and_merge(record, batch, coalition)
        if sender.address not in record.merged:
            contract.report_merged(sender, number, self.checkpoint.taken)

    def _is_due(self, status: ExchangeStatus, phase: ExchangePhase) -> bool:
        stage, awaited = status.stages.get(self.member.address), AWAITED_STAGES[phase]
        if stage in (None, Stage.AWAY):
            self.contract.membership.require_staying(self.member.address)
        if stage is Stage.AWAY:
            raise OutOfRound("paused, until `covey members resume`")
        if stage is None:
            raise NotJoined("the organizer has removed this party from the federation")
        if stage <= max(awaited) and (status.phase > phase or status.overdue):
            raise OutOfRound(f"missed {phase.name.lower()}, and sits this round out")
        return stage in awaited

    def _train_and_commit(self, number: int, closing: bool) -> ModelOpening:
        if self.checkpoint.has(number, SavePoint.COMMITTED):
            opening = stored_opening(self.member.state, self.plan, self.srs)
        else:
            logger.info(
                "Round %d: %s.", number, "scoring the final model" if closing else "training"
            )
            if not closing:
                self.learner.train()
                note_round(self.member.state, number, loss=self.learner.loss())
            model = as_committed(self.learner.quantise())
            opening = commit_model(self.srs, model, self.plan.column_power)
            self.checkpoint.save_committed(
                number, opening, opening.commitment.stated(self.plan.card)
            )
        self.contract.commit(self.member.sender, number, opening.commitment.stated(self.plan.card))
        return opening

    def _receive(self, record: RoundRecord) -> tuple[BlindedBatch, DataOpening]:
        """The round's batch, checked against its commitment."""
        expired = partial(self.clock.ends_within, 0, record.number, ExchangePhase.PROVE)
        if not record.batch or (content := self.inbox.receive(record.batch, expired)) is None:
            raise OutOfRound("the batch came neither from the organizer nor from a peer")
        old_rounds.note_batch(self.member.state, record.number, record.batch.digest)
        try:
            batch, seed = BlindedBatch.decode(self.plan, content), self.contract.probe_seed(record)
            return batch, batch.check(self.plan, self.srs, seed, record.batch.commitment)
        except WrongBatch as error:
            raise OutOfRound(f"the organizer's batch is wrong: {error}; abstaining") from None

    def _committed_opening(self, record: RoundRecord, at_hand: ModelOpening | None) -> ModelOpening:
        if self.checkpoint.has(record.number, SavePoint.COMMITTED):
            opening = at_hand or stored_opening(self.member.state, self.plan, self.srs)
            if opening.commitment.stated(self.plan.card) == record.commitments[self.member.address]:
                return opening
        self._acknowledge(record.number)
        raise OutOfRound("the state folder lacks the model that this key committed; sitting out")

    def _acknowledge(self, number: int) -> None:
        """Vouch for the batch, so that this party's lack of a proof voids no round."""
        self.member.sender.finish()  # a crash may have left the proof under way
        if self.contract.status().stages.get(self.member.address) == Stage.COMMITTED:
            self.contract.acknowledge(self.member.sender, number)

    def _prove(self, record: RoundRecord, opening: ModelOpening, data: DataOpening) -> None:
        number, circuit, sender = record.number, self.plan.circuit, self.member.sender
        self._count_answer(number, data.commitment)
        context = self.contract.context(number, sender.address)
        margin = self.plan.terms.durations.prove // 4
        # To vouch for a batch that came too late to prove would let the organizer void a round
        # uncharged, or have only its friends scored.
        is_timely = not self.clock.ends_within(2 * margin, number, ExchangePhase.PROVE)
        work = partial(prove_tallies, self.srs, circuit, opening, data, context)
        if circuit.slice_size:
            federation = self.member, self.contract, self.plan, self.srs
            work = partial(send_slices, *federation, number, opening, data)
        job = in_background(work)
        is_nearly_over = partial(self.clock.ends_within, margin, number, ExchangePhase.PROVE)
        if is_timely and not end_in_time([job], is_nearly_over):
            self._acknowledge(number)
        statement, proof = job.result()
        # Unused gas is refunded, and a limit of our own spares the node a search for one.
        gas = 2 * estimate_gas(circuit)
        receipt = self.contract.prove(
            sender, number, statement.model, statement.batch, statement.outputs, proof, gas
        )
        logger.info("Round %d: proof posted for %s gas.", number, f"{receipt['gasUsed']:,}")

    def _count_answer(self, number: int, commitment: bytes) -> None:
        """Count a batch against this party's limit, which a reorganised chain cannot reset."""
        state, name = self.member.state, digest_of(commitment).hex()
        answered = {*(state.read_json(_ANSWERED) or ()), name}
        if len(answered) > (most := self.plan.terms.batches + max(agreed(state), default=0)):
            self._acknowledge(number)
            raise OutOfRound(f"has answered the {most} batches that it agreed to")
        state.write_json(_ANSWERED, sorted(answered))

    def _coalition(self, record: RoundRecord, opening: ModelOpening) -> SwapRound:
        plan, me, mates = self.plan, self.member.address, {}
        for party in [me, *record.partners(me)]:
            try:
                commitment = ModelCommitment.decode(
                    plan.architecture, plan.column_power, record.commitments[party], plan.card
                )
            except (InvalidNetwork, InvalidTask) as error:
                # The proof does not cover the real-valued scales, so they can be nonsense.
                logger.warning("Round %d: leaving out %s: %s.", record.number, party, error)
                continue
            mates[party] = Mate(
                commitment, plan.circuit.signature(record.outputs[party]), record.scores[party]
            )
        context = self.contract.game_seed(record.number)
        return SwapRound(record.number, context, opening, mates, plan.serving)

    def _fetch_and_merge(
        self, record: RoundRecord, batch: BlindedBatch, coalition: SwapRound
    ) -> None:
        number, mates = record.number, coalition.mates
        # A silent peer is given up in time to merge the rest and report it.
        margin = self.plan.terms.durations.exchange // 10
        fetched = self.swap.fetch(
            coalition, lambda: self.clock.ends_within(margin, number, ExchangePhase.EXCHANGE)
        )
        offers = {
            peer: Received(
                self.plan.tallies(record, peer),
                mates[peer].commitment.multipliers,
                as_received(mates[peer].commitment.scales, self.learner.architecture.input),
                result.rows,
            )
            for peer, result in fetched.items()
            if result.rows
        }
        outcome = self.learner.merge(
            self.plan.card.task, batch.inputs, batch.labels, [*offers.values()]
        )
        for peer, reason in zip(offers, outcome.reasons, strict=True):
            if reason:
                logger.warning("Round %d: not merging from %s: %s.", number, peer, reason)
        if outcome.note:
            logger.info("Round %d: %s.", number, outcome.note)
        self.checkpoint.save_merged(number, sum(result.taken for result in fetched.values()))
        score = mates[self.member.address].score / MILLION
        said = f"scored {score:.3f}; took {self.checkpoint.taken} neurons from {len(offers)} peers"
        if all(outcome.reasons):
            said += f", {_why_no_gain(fetched, outcome.reasons)}"
        logger.info("Round %d: %s.", number, said)
        note_round(self.member.state, number, outcome=said)


def _why_no_gain(fetched: Mapping[str, Fetched], left_out: Sequence[str | None]) -> str:
    if not fetched:
        return "since the game left this party no peer in its coalition"
    causes = dict.fromkeys(filter(None, [*(one.failure for one in fetched.values()), *left_out]))
    return f"and merged none: {'; '.join(causes) or 'no neuron fitted its commitment'}"
