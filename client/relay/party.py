"""A relay member's process: it trains, votes, and at the end proves its result.

It acts on what the chain says now and on what its state folder holds, so a restart at any moment
picks up where it stopped. What a transaction binds it to is on disk before the transaction.
"""

import logging

from covey.client.base.state import StateFolder
from covey.client.chain.overtaken import unless_overtaken
from covey.client.chain.transactions import Sender
from covey.client.federation.own_rounds import note_round
from covey.client.relay.contract import TOO_LATE, RelayContract, RelayStatus
from covey.client.relay.draw import public_key
from covey.client.relay.learner import RelayLearner
from covey.client.relay.moment import RelayPhase
from covey.client.relay.notes import Notes, OwnProposal, SaltedVote
from covey.client.relay.own_site import OwnSite
from covey.client.relay.store import ModelStore
from covey.client.relay.summand import Summand
from covey.client.training.loss import TrainingError
from covey.client.training.weights import InvalidWeights
from covey.coalition.summing.keys import SumKey
from covey.coalition.voting.ballot import UNIT, VoteRange
from covey.coalition.voting.rule import Rule

logger = logging.getLogger(__name__)


class RelayParty:
    """`summand` is None if the terms have no sums. `proposes_alone` is the operator's consent."""

    def __init__(
        self,
        contract: RelayContract,
        rule: Rule,
        sender: Sender,
        state: StateFolder,
        store: ModelStore,
        learner: RelayLearner,
        site: OwnSite,
        summand: Summand | None,
        *,
        proposes_alone: bool,
    ) -> None:
        self._contract, self._rule, self._sender = contract, rule, sender
        self._notes, self._store, self._learner = Notes(state), store, learner
        self._site, self._summand, self._proposes_alone = site, summand, proposes_alone
        self._state, self._decisions_seen, self._round = state, 0, 0

    def run(self) -> None:
        actions = {
            RelayPhase.PROPOSE: self._propose,
            RelayPhase.DRAW: self._post_ticket,
            RelayPhase.SEAL: self._seal_vote,
            RelayPhase.REVEAL: self._reveal_vote,
            RelayPhase.COLLECT: self._collect,
            RelayPhase.PROVE: self._prove_result,
            **(self._summand.actions if self._summand else {}),
        }
        self._register_draw_key()
        with unless_overtaken(TOO_LATE):
            self._site.enrol(SumKey(self._notes.sum_secret()).public)
        while not (status := self._contract.status()).over:
            self._contract.membership.require_staying(self._sender.address)
            self._mark_lots(status)
            if self._round != status.moment.round:
                self._round = status.moment.round
                self._sender.begin_round()
                self._notes.drop_old_votes(self._round)
            if not status.overdue and self._contract.is_awaited(self._sender.address, status):
                with unless_overtaken(TOO_LATE):
                    actions[status.moment.phase](status)
            self._keep_accepted_model(status)
            self._contract.outlast(self._sender, status.moment)
        self._keep_accepted_model(status)

    def _propose(self, status: RelayStatus) -> None:
        number, attempt, _ = status.moment
        candidate = self._notes.candidate(number, attempt) or self._train(status)
        if candidate is None:
            self._contract.pass_turn(self._sender, status.moment)
        else:
            self._contract.propose(self._sender, status.moment, candidate.model)
            logger.info("Round %d, try %d: proposed %s.", number, attempt, candidate.model.hex())

    def _train(self, status: RelayStatus) -> OwnProposal | None:
        """Train the accepted model on an unused lot, or train on with the one just refused."""
        number, attempt, _ = status.moment
        if not self._proposes_alone:
            logger.warning(
                "Round %d: passing the turn. This member agreed to hidden sums, and a proposal of "
                'its own would show its model; set relay.partners = "one" to allow that.',
                number,
            )
            return None
        start = self._notes.candidate(number, attempt - 1) or OwnProposal(status.model, [])
        lot = self._learner.lots.next_unused()
        if lot is None or (weights := self._fetch(start.model, status)) is None:
            return None
        try:
            trained = self._learner.train(weights, lot)
        except (TrainingError, InvalidWeights) as error:
            # The others still need this member's votes.
            logger.warning("Round %d: passing the turn, since %s.", number, error)
            return None
        if trained is None:
            return None
        note_round(self._state, number, loss=self._learner.loss())
        candidate = OwnProposal(self._store.put(trained), [*start.lots, lot])
        self._notes.keep_candidate(number, attempt, candidate)
        return candidate

    def _post_ticket(self, status: RelayStatus) -> None:
        key, salt = self._contract.draw_key(self._sender.address)
        secret = self._notes.draw_secret()
        if salt is None or key != public_key(secret):
            logger.warning("This state folder lacks the draw key on chain, so no ticket is posted.")
        else:
            self._contract.post_ticket(self._sender, status.moment, secret, salt)

    def _seal_vote(self, status: RelayStatus) -> None:
        if salted := self._notes.vote(status.moment, status.proposal) or self._judge(status):
            self._contract.seal_vote(self._sender, status, *salted)

    def _judge(self, status: RelayStatus) -> SaltedVote | None:
        if self._summand and self._summand.disowns(status):
            logger.warning("Round %d: the proposal is not the sum.", status.moment.round)
            return self._notes.keep_vote(
                status.moment, status.proposal, VoteRange.of(self._rule).lowest
            )
        proposed = self._fetch(status.proposal, status)
        current = proposed and self._fetch(status.model, status)
        if not proposed or not current:
            logger.warning("Round %d: no member gave the models in time.", status.moment.round)
            return None
        number = status.moment.round if status.parallel else None
        vote = self._learner.vote(self._rule, current, proposed, number=number)
        return self._notes.keep_vote(status.moment, status.proposal, vote)

    def _reveal_vote(self, status: RelayStatus) -> None:
        if salted := self._notes.vote(status.moment, status.proposal):
            self._contract.reveal_vote(self._sender, status.moment, *salted)
            logger.info("Round %d, try %d: voted %.3g.", *status.moment[:2], salted.vote / UNIT)

    def _collect(self, status: RelayStatus) -> None:
        if (weights := self._fetch(status.model, status)) is not None:
            is_trained = self._contract.last_accepted_round(status) is not None
            self._site.report_collected(status.moment, weights if is_trained else None)

    def _prove_result(self, status: RelayStatus) -> None:
        self._site.prove_result(status.moment, self._fetch(status.model, status))

    def _keep_accepted_model(self, status: RelayStatus) -> None:
        """Fetch the accepted model, so that no few members can withhold it, and drop old ones."""
        if status.parallel and status.moment.phase is RelayPhase.ADD:
            return  # The store holds the sum's proposal before the contract names it.
        if self._summand and status.parallel:
            self._summand.keep_course(status)
        if self._fetch(status.model, status) is None:
            return
        number, attempt, _ = status.moment
        own = [self._notes.candidate(number, each) for each in (attempt - 1, attempt)]
        self._store.keep_only([status.model, status.proposal, *(c.model for c in own if c)])

    def _mark_lots(self, status: RelayStatus) -> None:
        for decision in self._contract.history(self._decisions_seen, status.decisions):
            own = self._notes.candidate(decision.round, decision.attempt)
            self._learner.lots.record(own.lots if own else [], accepted=decision.accepted)
            self._decisions_seen += 1
            verdict = "accepted" if decision.accepted else "refused"
            if own:
                logger.info("Round %d, try %d: %s.", decision.round, decision.attempt, verdict)
            if decision.round >= status.moment.round - 1:  # A restart reads them all again.
                outcome = f"the proposal was {verdict}"
                note_round(self._state, decision.round, outcome=outcome)
                if not own:
                    logger.info("Round %d: %s.", decision.round, outcome)

    def _fetch(self, model: bytes, status: RelayStatus) -> bytes | None:
        return self._store.fetch(model, status.partner, self._contract.expiry(status.moment))

    def _register_draw_key(self) -> None:
        self._sender.finish()
        key, secret = self._contract.draw_key(self._sender.address)[0], self._notes.draw_secret()
        if key is None:
            self._contract.register_draw_key(self._sender, secret)
        elif key != public_key(secret):
            logger.warning(
                "This account joined from another state folder. If you can, stop and restore "
                "that one. Without it this member cannot be drawn or reveal a sealed vote, "
                "trains on its lots again, and may vote with examples that it has trained on."
            )
