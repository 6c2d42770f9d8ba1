"""What a member gives away and relies on, in the numbers of the relay that it is about to join."""

import re

from covey.client.project.relay_settings import FEWEST_FOR_A_SUM, RelaySettings
from covey.client.relay.sites import Declaration
from covey.client.relay.terms import RelayTerms
from covey.client.training.privacy_settings import PrivacySettings
from covey.coalition.voting.rule import Rule
from covey.coalition.voting.weights import MOST_DECLARED

_SHOWS_MODELS = "every member gets the whole of each model that you propose, accepted or not."
_COLLUDERS = re.compile(r"^That holds while at most (\d+) of them collude", re.MULTILINE)


def disclosure(
    terms: RelayTerms,
    members: int,
    declaration: Declaration,
    privacy: PrivacySettings | None = None,
    *,
    own: RelaySettings,
    has_sums: bool = False,
) -> list[str]:
    """The terms for a member that will declare this, among so many members.

    They allow for its `own` settings, since its file usually came from the organizer. A relay that
    `has_sums` already never goes back to turns.
    """
    rule, is_certain = terms.rule, has_sums or "all" in (terms.partners, own.partners)
    parallel = is_certain or (terms.parallel(members) and own.partners != "one")
    tries = "one try a round" if parallel else f"{terms.tries} tries a turn"
    return [
        *(_hidden_sum(members, own.colluders) if parallel else _one_partner(terms)),
        f"The relay has up to {terms.rounds:,} rounds.",
        "The organizer decides who is a member, and could admit accounts of its own.",
        *(_under_budget(privacy) if privacy else _from_own_data(declaration)),
        (
            f"Proposals face the {rule.test} at threshold {rule.threshold:g}, by up to "
            f"{rule.committee} validators, with {tries}. Sites with too few examples do not vote, "
            "and a proposal that nobody can vote on passes."
        ),
        _resistance(rule, max(members - (not parallel), rule.fewest_validators)),
    ]


def shows_models(agreed: str) -> bool:
    """Whether these terms let a member propose alone. Later lines hold the organizer's text."""
    return _SHOWS_MODELS in agreed.partition("\n")[0]


def promised_colluders(agreed: str) -> int:
    """How many colluders a sum withstands by these terms. Every sum withstands one."""
    return int(promise[1]) if (promise := _COLLUDERS.search(agreed)) else 1


def _hidden_sum(admitted: int, accepted_colluders: int | None) -> list[str]:
    members = max(admitted, FEWEST_FOR_A_SUM)
    colluders = max((members - 1) // 3, 1)  # what the contract keeps to when members are removed
    colluders = min(colluders, accepted_colluders or colluders)
    return [
        (
            "In this relay your updates leave only inside a sum. Every member gets each round's "
            f"sum, over at least {max(members - members // 3, FEWEST_FOR_A_SUM)} of the {members} "
            "members, and can take its own update off it. If members leave, a sum is still over "
            f"{colluders + 2} or more."
        ),
        (
            f"That holds while at most {colluders} of them collude; more could read your update. "
            "A sum over few members still shows what only one of them has, such as a rare class."
        ),
        (
            "So check who the members are (`covey members list`). Whoever hosts a chain of one "
            "node could also read your update, by showing members different histories."
        ),
    ]


def _one_partner(terms: RelayTerms) -> list[str]:
    if terms.partners == "one":
        return [f"This relay has one partner a round, so {_SHOWS_MODELS}"]
    until = f"Until a round opens with {FEWEST_FOR_A_SUM} members"
    return [f"{until}, {_SHOWS_MODELS} From then on your updates leave only inside a sum."]


def _under_budget(privacy: PrivacySettings) -> list[str]:
    return [
        (
            f"Differential privacy covers your training and your votes, at epsilon "
            f"{privacy.epsilon:g} and delta {privacy.delta:g} in all. You declare no number of "
            "examples, and prove no result."
        )
    ]


def _from_own_data(declaration: Declaration) -> list[str]:
    or_more = " or more" if declaration.examples == MOST_DECLARED else ""
    lines = [
        "Weights can give away training examples; a [privacy] table in covey.toml bounds that.",
        f"The chain will show that you train on {declaration.examples:,}{or_more} examples.",
    ]
    if not declaration.votes:
        return [*lines, 'It will show you as "too few": you cast no vote, and prove no result.']
    lines.append(
        "Each of your votes is public: one number computed from your held-out examples. "
        "A crafted proposal can test for one of them."
    )
    if declaration.sealed_examples:
        lines.append(
            f"You seal {declaration.sealed_examples:,} other examples now. At the end, the final "
            "model's rounded metrics on them become public."
        )
    return lines


def _resistance(rule: Rule, voters: int) -> str:
    validators = min(voters, rule.committee)
    liars = rule.liars_among(validators)
    if liars == 0:
        return (
            f"Among {validators} votes, one lying validator can get a worse model accepted, or "
            "have every proposal refused."
        )
    if not rule.calibrated:
        return "The rule is not calibrated: lying validators make a worse model likelier to pass."
    return (
        f"If all members vote, the threshold holds while up to {liars} of {validators} votes lie."
    )
