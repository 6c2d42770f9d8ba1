"""One federation on a table with classes at 85 to 15, in which four of six parties misbehave."""

import numpy as np
import pytest

from covey.client.base.state import StateReader
from covey.client.chain.membership import Membership
from covey.client.chain.transactions import Sender
from covey.client.exchange.batches import BATCHES, BlindedBatch
from covey.client.exchange.contract import ExchangeContract
from covey.client.exchange.plan import Plan
from covey.client.exchange.records import ExchangePhase
from covey.prover.layers.base import Parameters
from covey.prover.network.model import IntegerModel
from covey.prover.proof.commitments import commit_model
from covey.prover.proof.prover import prove_tallies
from tests.client.federations import skip_time, table_federation

FIRST, SECOND, LATE, SILENT, INVALID, CONSTANT = range(6)
PAST_ANY_DEADLINE = 4000


def always_first_class(architecture):
    parameters = {
        node: Parameters(np.zeros(shape, np.int8), np.zeros(shape[0], np.int32))
        for node, shape in architecture.weight_shapes.items()
    }
    multipliers = dict.fromkeys(architecture.multiplier_counts, (1,))
    return IntegerModel(architecture, parameters, multipliers, (1.0,) * len(architecture.shapes))


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    with table_federation(tmp_path_factory.mktemp("stragglers"), 6, rare=0.15) as local:
        contract, parties = ExchangeContract(local.chain, local.address), local.parties
        plan = Plan.read(contract)
        srs = plan.load_setup(local.project)
        opening = commit_model(srs, always_first_class(plan.architecture), plan.column_power)
        model = opening.commitment.encode()
        senders = [Sender(local.chain, account) for account in local.accounts]

        def reach(number, phase, awaited):
            def is_there():
                status = contract.status()
                expected = (number, phase, [parties[party] for party in awaited])
                return (status.round, status.phase, status.awaited) == expected

            local.wait(is_there)

        def send_proof(party, context_of):
            record = contract.round(1)
            context = contract.context(1, parties[context_of])
            content = BATCHES.get(StateReader(local.state_path(FIRST)), record.batch.digest)
            data = BlindedBatch.decode(plan, content).commit(plan, srs, contract.probe_seed(record))
            stated, proof = prove_tallies(srs, plan.circuit, opening, data, context)
            contract.prove(senders[party], 1, model, stated.batch, stated.outputs, proof)

        for party in (LATE, SILENT, INVALID, CONSTANT):
            Membership(local.chain, local.address).register(
                senders[party], "127.0.0.1:0", b"1" * 32
            )
        for process in local.processes[:3]:
            process.start()

        reach(1, ExchangePhase.COMMIT, [LATE, SILENT, INVALID, CONSTANT])
        for party in (INVALID, CONSTANT):
            contract.commit(senders[party], 1, model)
        skip_time(local.local_chain, PAST_ANY_DEADLINE)

        reach(1, ExchangePhase.PROVE, [INVALID, CONSTANT])
        local.party_processes[LATE].start()
        send_proof(INVALID, context_of=CONSTANT)
        send_proof(CONSTANT, context_of=CONSTANT)
        local.wait(lambda: contract.status().pending == [parties[INVALID]])
        local.wait(lambda: "sits this round out" in local.party_processes[LATE].log.read_text())
        skip_time(local.local_chain, PAST_ANY_DEADLINE)

        # The constant party serves no neurons, so the others merge what they have in good time.
        logs = [process.log for process in local.party_processes[:2]]
        local.wait(lambda: all("Trying again: peer" in log.read_text() for log in logs))
        status = contract.status()
        skip_time(local.local_chain, status.deadline - status.time - 170)
        reach(1, ExchangePhase.EXCHANGE, [CONSTANT])
        skip_time(local.local_chain, PAST_ANY_DEADLINE)

        reach(2, ExchangePhase.COMMIT, [SILENT, INVALID, CONSTANT])
        skip_time(local.local_chain, PAST_ANY_DEADLINE)
        local.finish()
        yield local, plan, contract.round(1), contract.round(2)


def test_late_silent_and_invalid_parties_sit_out_while_the_rest_go_on(played):
    local, _, first, _ = played
    assert first.completed
    assert set(first.scores) == {local.parties[party] for party in (FIRST, SECOND, CONSTANT)}


def test_a_late_party_misses_that_round_only(played):
    local, _, _, closing = played
    assert closing.completed
    assert set(closing.scores) == set(local.parties[:3])


def test_a_mate_that_never_answers_costs_only_its_own_neurons(played):
    local, plan, first, _ = played
    assert first.merged == dict.fromkeys(local.parties[:2], plan.architecture.neurons // 2)


def test_always_answering_the_common_class_scores_at_chance(played):
    local, plan, first, _ = played
    constant = local.parties[CONSTANT]
    tally = plan.tallies(first, constant)["balanced_accuracy"]
    assert (tally.misses, tally.totals) == ((0, 6), (34, 6))
    assert first.scores[constant] == 500_000
