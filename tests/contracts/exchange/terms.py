from covey.client.exchange.terms import Durations, ExchangeTerms, TallyLayout

HOUR = 3600
TOTALS = (28, 3, 1, 0)


def tallies(misses, totals=TOTALS):
    """The score's tallies, and those of another metric."""
    return b"".join(count.to_bytes(2) for count in (*misses, *totals, 7, 9))


TERMS = ExchangeTerms(
    rounds=2,
    tallies=TallyLayout(shares=4, width=2, length=20),
    minimum_score=260_000,
    share=500_000,
    probes=12,
    mismatch_bits=2,
    durations=Durations(*(hours * HOUR for hours in range(1, 6))),
    initial_model_hash=b"i" * 32,
)
