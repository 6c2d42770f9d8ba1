from covey.client.exchange.terms import Durations, ExchangeTerms

HOUR = 3600
TERMS = ExchangeTerms(
    rounds=2,
    batch_size=32,
    input_size=4,
    classes=4,
    score_rule="balanced",
    minimum_score=260_000,
    share=500_000,
    probes=12,
    mismatch_bits=2,
    durations=Durations(*(hours * HOUR for hours in range(1, 7))),
    initial_model_hash=b"i" * 32,
)
