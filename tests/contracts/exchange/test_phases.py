from dataclasses import astuple

import pytest

from covey.client.chain.membership import Attendance
from covey.client.exchange.records import ORGANIZER_PHASES, ExchangePhase, Stage
from tests.contracts.exchange.terms import TERMS

STEPS = {
    "open": ExchangePhase.OPEN,
    "commit": ExchangePhase.COMMIT,
    "postBatch": ExchangePhase.CHALLENGE,
    "acknowledge": ExchangePhase.PROVE,
    "prove": ExchangePhase.PROVE,
    "checkProofs": ExchangePhase.PROVE,
    "partition": ExchangePhase.PARTITION,
    "reportMerged": ExchangePhase.EXCHANGE,
}
TIMED = [
    phase
    for phase in ExchangePhase
    if phase <= ExchangePhase.PROVE or phase == ExchangePhase.EXCHANGE
]


def attempt(federation, name, number, party=None):
    caller = party or (None if STEPS[name] in ORGANIZER_PHASES else federation.parties[0])
    return federation.refusal(name, *federation.arguments(name, number, party), by=caller)


def test_each_step_has_one_phase_one_round_and_its_own_callers(federation):
    for phase in list(ExchangePhase)[: ExchangePhase.FINISHED]:
        federation.run_to(phase)
        for name, own in STEPS.items():
            if own != phase:
                assert attempt(federation, name, 1) == "WrongPhase", (phase, name)
                continue
            assert attempt(federation, name, 2) == "WrongRound"
            if phase in ORGANIZER_PHASES:
                assert attempt(federation, name, 1, federation.parties[0]) == "NotOrganizer"
            elif name not in ("checkProofs", "partition"):
                refused = "NotMember" if phase == ExchangePhase.COMMIT else "SittingOut"
                assert attempt(federation, name, 1, federation.outsider) == refused


def test_a_phase_is_advanced_only_past_its_deadline(federation, chain):
    assert federation.refusal("advance", 1, ExchangePhase.OPEN) == "NoDeadline"
    durations = dict(zip(TIMED, astuple(TERMS.durations), strict=True))
    durations[ExchangePhase.PARTITION] = durations[ExchangePhase.EXCHANGE]
    for _ in range(ExchangePhase.FINISHED):
        federation.finish_phase()
        number, phase = federation.position
        assert federation.refusal("advance", number + 1, phase) == "WrongRound"
        assert federation.refusal("advance", number, ExchangePhase.HALTED) == "WrongPhase"
        assert federation.status.deadline == chain[-1].timestamp + durations[phase]
        assert federation.refusal("advance", number, phase) == "DeadlineNotReached"


@pytest.mark.parametrize("name", ["commit", "prove", "reportMerged"])
def test_a_party_acts_once_and_not_late(federation, name):
    prompt, late, *_ = federation.parties
    federation.run_to(STEPS[name])
    federation.step(name, prompt)
    assert attempt(federation, name, 1, prompt) == "AlreadyActed"
    assert federation.status.awaited == federation.parties[1:]
    federation.pass_deadline()
    assert federation.status.overdue
    assert attempt(federation, name, 1, late) == "DeadlinePassed"


def test_silent_parties_sit_one_round_out_while_the_rest_go_on(federation):
    no_commitment, no_proof, no_merge, diligent = federation.parties
    federation.run_to(ExchangePhase.COMMIT)
    federation.finish_phase(absent=[no_commitment])
    federation.run_to(ExchangePhase.PROVE)
    for name in "prove", "acknowledge":
        assert attempt(federation, name, 1, no_commitment) == "SittingOut"
    federation.finish_phase(absent=[no_proof])
    federation.run_to(ExchangePhase.EXCHANGE)
    assert attempt(federation, "reportMerged", 1, no_proof) == "SittingOut"
    federation.finish_phase(absent=[no_merge])

    record = federation.client.round(1)
    assert record.completed
    assert set(record.scores) == set(record.coalitions) == {no_merge.address, diligent.address}
    assert record.merged == {diligent.address: 7}
    federation.run_to(ExchangePhase.PARTITION, 2)
    assert set(federation.status.stages.values()) == {Stage.PROVED}


def test_a_round_without_parties_is_void_but_not_the_organizers_fault(federation):
    federation.run_to(phase := ExchangePhase.COMMIT)
    federation.time_out()
    status = federation.status
    assert (status.round, status.phase, status.completed, status.missed) == (
        2,
        ExchangePhase.OPEN,
        0,
        0,
    )
    assert federation.client.round(1).voided_in == phase


def test_a_round_completes_although_nobody_reports_a_merge(federation):
    federation.run_to(ExchangePhase.EXCHANGE)
    federation.time_out()
    assert federation.status.completed == 1


def test_three_silences_of_the_organizer_halt_the_federation(federation):
    silences = [ExchangePhase.CHALLENGE, ExchangePhase.OPEN, ExchangePhase.PROVE]
    for number, phase in enumerate(silences, 1):
        federation.run_to(phase, number)
        federation.pass_deadline()
        name = next(name for name, own in STEPS.items() if own == phase)
        assert attempt(federation, name, number) == "DeadlinePassed"
        federation.time_out()
        assert federation.client.round(number).voided_in == phase
    assert federation.position == (3, ExchangePhase.HALTED)
    assert federation.refusal("advance", 3, ExchangePhase.HALTED) == "NoDeadline"
    assert federation.refusal("admit", [federation.outsider]) == "RoundInProgress"


def test_a_return_gives_the_organizer_its_whole_time_to_open(federation, chain):
    stayer, *others, last = federation.parties
    for party in (*others, last):
        federation.send("setAttendance", Attendance.PAUSED, by=party)
    federation.send("setAttendance", Attendance.PRESENT, by=last)
    assert federation.status.deadline is None  # the first round has none
    federation.finish_phase()
    deadline = federation.status.deadline
    for attendance in Attendance.PAUSED, Attendance.PRESENT:
        chain.sleep(30)
        federation.send("setAttendance", attendance, by=last)
    assert federation.status.deadline == deadline  # Commit's stays
    federation.time_out()

    deadline = federation.status.deadline
    chain.sleep(30)
    federation.send("setAttendance", Attendance.PAUSED, by=last)
    assert federation.status.deadline == deadline  # it could open until now
    federation.pass_deadline()
    federation.send("setAttendance", Attendance.PRESENT, by=last)
    assert federation.refusal("advance", 2, ExchangePhase.OPEN, by=stayer) == "DeadlineNotReached"
    assert federation.status.deadline == chain[-1].timestamp + TERMS.durations.open


def test_a_completed_round_forgives_earlier_silences(federation):
    federation.run_to(ExchangePhase.CHALLENGE)
    federation.time_out()
    federation.time_out()
    assert federation.status.missed == 2
    federation.run_to(ExchangePhase.OPEN, 4)
    assert (federation.status.missed, federation.status.completed) == (0, 1)


def test_the_federation_ends_with_a_round_that_only_scores(federation):
    federation.run_to(ExchangePhase.PROVE, TERMS.rounds + 1)
    federation.finish_phase()
    assert federation.position == (3, ExchangePhase.FINISHED)
    records = [federation.client.round(number) for number in (1, 2, 3)]
    assert [record.closing for record in records] == [False, False, True]
    assert records[2].completed
    assert len(records[2].scores) == 4
    assert not records[2].coalitions


def test_the_organizer_may_close_early_and_a_void_closing_round_ends_nothing(federation):
    federation.send("open", *federation.arguments("open", 1)[:-1], True)
    assert federation.status.closing
    federation.time_out()
    assert federation.position == (2, ExchangePhase.OPEN)
    assert not federation.status.closing
    federation.send("open", *federation.arguments("open", 2)[:-1], True)
    federation.run_to(ExchangePhase.FINISHED, 2)
    assert federation.status.completed == 1
