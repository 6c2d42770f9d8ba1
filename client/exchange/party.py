"""A party of the exchange protocol. Each step asks the chain and the disk whether it is done."""

import logging
from dataclasses import dataclass
from itertools import compress

import numpy as np

from covey.client.base.settings import InvalidConfig
from covey.client.exchange.checkpoint import Checkpoint, SavePoint, stored_opening
from covey.client.exchange.clock import Clock, OutOfRound
from covey.client.exchange.contract import ExchangeContract
from covey.client.exchange.disclosure import disclosure
from covey.client.exchange.plan import Plan
from covey.client.exchange.records import ExchangePhase, ExchangeStatus, RoundRecord, Stage
from covey.client.exchange.swap import Mate, Swap, SwapRound
from covey.client.federation.member import Consent, Member, NotJoined
from covey.client.project.data import party_examples
from covey.client.project.federation_model import initial_model
from covey.client.project.model_code import training_step
from covey.client.training.learner import Learner, Received
from covey.coalition.merge.batch import merge_metric
from covey.coalition.score import MILLION
from covey.prover.circuit.cost import estimate_gas
from covey.prover.kzg.srs import Srs
from covey.prover.layers.base import InvalidNetwork
from covey.prover.proof.commitments import (
    ModelCommitment,
    ModelOpening,
    commit_batch,
    commit_model,
)
from covey.prover.proof.prover import prove
from covey.prover.tallies.counting import tally

logger = logging.getLogger(__name__)


def run_party(member: Member, consent: Consent) -> ExchangeStatus:
    """Check code, circuit, set-up, model and data, then join and play every round."""
    contract = ExchangeContract(member.chain, member.contract_address)
    contract.check_code()
    plan = Plan.read(contract)
    srs = plan.load_setup(member.project)
    learner = _learner(member, plan)
    if (status := contract.status()).over:
        return status
    parties = len({*status.members, member.address})
    member.ask_consent(disclosure(plan, member.project, parties), consent)
    checkpoint = Checkpoint(member.state, learner)
    accept_loss = member.project.config.party.accept_loss
    checkpoint.require_current(*contract.last_rounds(member.address), accept_loss)
    with member.serving() as (identity, server):
        swap = Swap(server, identity, contract.membership.peer, member.state, srs)
        clock = Clock(contract, member.sender)
        party = Party(member, contract, clock, plan, srs, learner, checkpoint, swap)
        return clock.play_rounds(party.play_round)


def _learner(member: Member, plan: Plan) -> Learner:
    project, config = member.project, member.project.config
    learner = Learner(
        initial_model(project, plan.manifest, plan.terms.initial_model_hash),
        plan.manifest.data.encoding(),
        party_examples(project, plan.manifest.data),
        config.training,
        config.merge,
        training_step(project),
        member.private_training(plan.terms.rounds),
    )
    if learner.architecture != plan.architecture:
        raise InvalidConfig(f"{config.model.code} builds another architecture than that on chain")
    frozen = tuple(compress(plan.architecture.weight_shapes, learner.frozen_layers))
    if frozen != plan.rule.frozen:
        raise InvalidConfig(
            f"{config.model.code} freezes layers {list(frozen)}, but the federation fixed layers "
            f"{list(plan.rule.frozen)} as frozen; `covey inspect` shows their numbers"
        )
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
    swap: Swap

    def play_round(self, number: int) -> None:
        contract, sender = self.contract, self.member.sender
        self.swap.withdraw()

        status = self.clock.reach(number, ExchangePhase.COMMIT)
        if self._is_due(status, ExchangePhase.COMMIT, Stage.ABSENT):
            opening = self._train_and_commit(number, status.closing)
            contract.commit(sender, number, opening.commitment.encode())
        else:
            opening = self._stored_opening(number)

        status = self.clock.reach(number, ExchangePhase.PROVE)
        if self._is_due(status, ExchangePhase.PROVE, Stage.COMMITTED):
            self._prove(contract.round(number), opening)
        if status.closing:
            return

        self.clock.reach(number, ExchangePhase.EXCHANGE)
        record = contract.round(number)
        coalition = self._coalition(record, opening)
        self.swap.offer(coalition)
        if not self.checkpoint.has(number, SavePoint.MERGED):
            self._fetch_and_merge(record, coalition)
        if sender.address not in record.merged:
            contract.report_merged(sender, number, self.checkpoint.taken)

    def _is_due(self, status: ExchangeStatus, phase: ExchangePhase, stage_before: Stage) -> bool:
        stage = status.stages.get(self.member.address)
        if stage is None:
            raise NotJoined("the organizer has removed this party from the federation")
        if stage <= stage_before and (status.phase > phase or status.overdue):
            raise OutOfRound(f"missed {phase.name.lower()}, and sits this round out")
        return stage == stage_before

    def _train_and_commit(self, number: int, closing: bool) -> ModelOpening:
        if self.checkpoint.has(number, SavePoint.COMMITTED):
            return stored_opening(self.member.state, self.plan, self.srs)
        logger.info("Round %d: %s.", number, "scoring the final model" if closing else "training")
        if not closing:
            self.learner.train()
        opening = commit_model(self.srs, self.learner.quantise(), self.plan.column_power)
        self.checkpoint.save_committed(number, opening)
        return opening

    def _stored_opening(self, number: int) -> ModelOpening:
        if not self.checkpoint.has(number, SavePoint.COMMITTED):
            raise OutOfRound("the state folder lacks the model that was committed; sitting out")
        return stored_opening(self.member.state, self.plan, self.srs)

    def _prove(self, record: RoundRecord, opening: ModelOpening) -> None:
        circuit, sender = self.plan.circuit, self.member.sender
        model = opening.commitment.encode()
        if record.commitments[sender.address] != model:
            raise OutOfRound("this key committed another model than this state folder holds")
        batch = self.plan.batch(record.batch)
        commitment = commit_batch(self.srs, circuit, batch)
        if commitment != record.batch_commitment:
            raise OutOfRound("the organizer's batch does not match its commitment; abstaining")
        context = self.contract.context(record.number, sender.address)
        statement, proof = prove(self.srs, circuit, opening, batch, context, commitment)
        # Unused gas is refunded, and a limit of our own spares the node a trial verification.
        gas = 2 * estimate_gas(circuit)
        receipt = self.contract.prove(
            sender, record.number, model, commitment, statement.outputs, proof, gas
        )
        logger.info(
            "Round %d: proof verified for %s gas.", record.number, f"{receipt['gasUsed']:,}"
        )

    def _coalition(self, record: RoundRecord, opening: ModelOpening) -> SwapRound:
        plan, me, mates = self.plan, self.member.address, {}
        for party in [me, *record.partners(me)]:
            try:
                commitment = ModelCommitment.decode(
                    plan.architecture, plan.column_power, record.commitments[party]
                )
            except InvalidNetwork as error:
                # The proof does not cover the real-valued scales, so they can be nonsense.
                logger.warning("Round %d: leaving out %s: %s.", record.number, party, error)
                continue
            mates[party] = Mate(
                commitment, plan.outputs(record.outputs[party]), record.scores[party]
            )
        context = self.contract.game_seed(record.number)
        return SwapRound(record.number, context, opening, mates, plan.serving)

    def _fetch_and_merge(self, record: RoundRecord, coalition: SwapRound) -> None:
        number, mates = record.number, coalition.mates
        # A silent peer is given up in time to merge the rest and report it.
        margin = self.plan.terms.durations.exchange // 10
        fetched = self.swap.fetch(
            coalition, lambda: self.clock.ends_within(margin, number, ExchangePhase.EXCHANGE)
        )
        labels = np.frombuffer(record.labels or b"", np.uint8).astype(np.int64)
        task = self.plan.manifest.data.task
        metric, one_hot = merge_metric(task), np.eye(task.size)
        offers = {
            peer: Received(
                {metric: tally(task, metric, one_hot[mates[peer].outputs.predictions], labels)},
                mates[peer].commitment.multipliers,
                mates[peer].commitment.scales,
                result.rows,
            )
            for peer, result in fetched.items()
            if result.rows
        }
        outcome = self.learner.merge(
            task, self.plan.batch(record.batch), labels, [*offers.values()]
        )
        for peer, reason in zip(offers, outcome.reasons, strict=True):
            if reason:
                logger.warning("Round %d: not merging from %s: %s.", number, peer, reason)
        if outcome.note:
            logger.info("Round %d: %s.", number, outcome.note)
        self.checkpoint.save_merged(number, sum(result.taken for result in fetched.values()))
        logger.info(
            "Round %d: scored %.3f; took %d neurons from %d peers%s.",
            number,
            mates[self.member.address].score / MILLION,
            self.checkpoint.taken,
            len(offers),
            "" if fetched else ", since the game left this party no peer in its coalition",
        )
