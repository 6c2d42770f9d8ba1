"""What a member gives away and relies on, in the numbers of the relay that it is about to join."""

from covey.client.relay.terms import RelayTerms
from covey.client.training.privacy_settings import PrivacySettings
from covey.coalition.voting.rule import Rule


def disclosure(
    terms: RelayTerms, members: int, privacy: PrivacySettings | None = None
) -> list[str]:
    rule = terms.rule
    protection = (
        f"DP-SGD protects your training examples, at epsilon {privacy.epsilon:g} and delta "
        f"{privacy.delta:g} in all."
        if privacy
        else "Weights can give away training examples; a [privacy] table in covey.toml bounds that."
    )
    return [
        "In a relay, every member gets the whole of each model that you propose, accepted or not.",
        "The organizer decides who is a member, and could admit accounts of its own.",
        protection,
        (
            "Each of your votes is public: one number computed from your held-out examples, which "
            "[privacy] does not cover. A partner can craft a proposal to test for one of them."
        ),
        (
            f"Proposals face the {rule.test} at threshold {rule.threshold:g}, by up to "
            f"{rule.committee} validators, with {terms.tries} tries a turn."
        ),
        _resistance(rule, max(members, rule.fewest_validators + 1)),
    ]


def _resistance(rule: Rule, members: int) -> str:
    validators = rule.validators_among(members)
    liars = rule.liars_among(validators)
    if liars == 0:
        return f"With {members} members, one lying validator can get a worse model accepted."
    if not rule.calibrated:
        return "The rule is not calibrated: lying validators make a worse model likelier to pass."
    return (
        f"With {members} members, the threshold holds if up to {liars} of {validators} votes lie."
    )
