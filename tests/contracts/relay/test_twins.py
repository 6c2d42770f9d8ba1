import random

import pytest

from covey.coalition.voting.ballot import VoteRange
from covey.coalition.voting.calibration import bar_for
from covey.coalition.voting.verdict import Bar, accepts, trim
from covey.prover import domains
from covey.prover.bn254.field import P
from covey.prover.bn254.hash_to_curve import hash_to_curve, map_to_curve
from tests.coalition.voting.rules import named_rule
from tests.contracts.exchange.driver import refusal

RULES = [
    named_rule(committee=64),
    named_rule(combiner="fisher", committee=64),
    named_rule("bootstrap", calibrated=False, committee=64),
    named_rule("global-t-test", threshold=0.1, committee=64),
    named_rule("loss-ratio", liars=0, committee=64),
]


@pytest.fixture(scope="module")
def probe(module_isolation, accounts, RelayProbe):
    return RelayProbe.deploy({"from": accounts[0]})


def on_chain(probe, cases):
    bars = [(b.validators, b.liars, b.critical, b.lowest, b.studentised) for b, _ in cases]
    return list(probe.accepts(bars, [votes for _, votes in cases]))


def random_case(rule, rng):
    bar, span = bar_for(rule, rng.choice([2, 3, 5, 9, 9, 13, 17])), VoteRange.of(rule)
    count = bar.validators - rng.choice([0, 0, 1, rng.randrange(bar.validators)])
    reach = span.highest // rng.choice([1, 3, 100])
    spread = [rng.randint(max(span.lowest, -reach // 2), reach) for _ in range(count)]
    return bar, [rng.choice([vote] * 8 + [span.lowest, span.highest]) for vote in spread]


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: f"{rule.test}-{rule.combiner}")
def test_verdicts_agree_on_random_votes(probe, rule):
    rng = random.Random(0)
    cases = [random_case(rule, rng) for _ in range(100)]
    expected = [accepts(*case) for case in cases]
    assert on_chain(probe, cases) == expected
    assert 10 < sum(expected) < 90


def test_verdicts_agree_at_the_edges(probe):
    votes = [5, -2, 9, 1, 7, 3]
    total = sum(trim(Bar(7, 1, 0, -50, False), votes))
    widest = bar_for(named_rule("global-t-test", threshold=1e-6, committee=64), 64)
    cases = {
        (Bar(7, 1, total, -50, False), tuple(votes)): False,
        (Bar(7, 1, total - 1, -50, False), tuple(votes)): True,
        (Bar(2, 0, 2 * 10**9, -50, True), (1, 3)): False,
        (Bar(2, 0, 2 * 10**9 - 1, -50, True), (1, 3)): True,
        (Bar(3, 0, 0, -50, True), (4, 4, 4)): False,
        (Bar(3, 0, 0, -50, True), (-4, -5, -6)): False,
        (Bar(3, 0, 0, 0, False), (9,)): False,
        (Bar(3, 0, 0, 0, False), (9, 9)): True,
        (widest, tuple(range(10**12, 10**12 - 64, -1))): True,
    }
    assert on_chain(probe, list(cases)) == [accepts(*case) for case in cases] == [*cases.values()]


def test_hashing_to_the_curve_agrees(probe):
    rng = random.Random(0)
    for _ in range(6):
        message = rng.randbytes(32)
        found = tuple(probe.hash(message, domains.RELAY_DRAW))
        assert found == hash_to_curve(message, domains.RELAY_DRAW)
    for u in (0, 1, P - 1, (P + 1) // 2, (P - 1) // 2, *(rng.randrange(P) for _ in range(8))):
        assert tuple(probe.map(u)) == map_to_curve(u)


def test_a_precompile_that_fails_is_named(probe, accounts):
    assert refusal(probe.add, (1, 2), (1, 2), by=accounts[0]) is None
    assert refusal(probe.add, (1, 2), (1, 3), by=accounts[0]) == "PrecompileFailed"
