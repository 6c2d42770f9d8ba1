"""What a relay's members agree to, and its form in the contract (RelayTerms.sol)."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from covey.client.chain.errors import ChainError
from covey.client.project.relay_settings import RelayDeadlines, RelaySettings
from covey.coalition.voting.ballot import UNIT, VoteRange
from covey.coalition.voting.calibration import all_bars, bar_for
from covey.coalition.voting.rule import Combiner, Method, Rule
from covey.coalition.voting.verdict import Bar

# Floating point differs a little between machines. This much moves no rate that can be measured.
_CRITICAL_TOLERANCE = UNIT // 100_000
_PARTNERS: tuple[Literal["one", "all"] | None, ...] = (None, "one", "all")
_THOUSAND = 1000


class WrongTerms(ChainError):
    """The contract's numbers are not those of the rule that it names."""


@dataclass(frozen=True)
class RelayTerms:
    """A relay's fixed settings. `criticals` has a value for each possible number of validators."""

    rounds: int
    tries: int
    partners: Literal["one", "all"] | None
    patience: int
    momentum: float
    initial_model: bytes
    deadlines: RelayDeadlines
    rule: Rule
    criticals: tuple[int, ...]

    @classmethod
    def from_settings(cls, settings: RelaySettings, initial_model: bytes) -> Self:
        rule = settings.rule
        criticals = tuple(bar.critical for bar in all_bars(rule))
        momentum = round(settings.momentum * _THOUSAND) / _THOUSAND
        course = settings.rounds, settings.tries, settings.partners, settings.patience, momentum
        return cls(*course, initial_model, settings.deadlines, rule, criticals)

    @classmethod
    def from_contract(cls, stored: Any) -> Self:
        """Read the stored terms, and check their critical values, which the contract cannot."""
        named = stored.rule
        rule = Rule(
            list(Method)[named.test],
            list(Combiner)[named.combiner],
            named.threshold / UNIT,
            named.calibrated,
            None if named.liars < 0 else named.liars,
            named.committee,
        )
        span, bars = VoteRange.of(rule), all_bars(rule)
        if (named.lowest, named.highest) != (span.lowest, span.highest):
            raise WrongTerms(f"the contract's range of votes is not that of the {rule.test}")
        for bar, critical in zip(bars, named.criticals, strict=True):
            if abs(bar.critical - critical) > _CRITICAL_TOLERANCE:
                raise WrongTerms(
                    f"the contract's critical value for {bar.validators} validators is "
                    f"{critical / UNIT:.6f}, but its rule gives {bar.critical / UNIT:.6f}"
                )
        deadlines = RelayDeadlines(**stored.durations._asdict())
        partners, momentum = _PARTNERS[stored.partners], stored.momentum / _THOUSAND
        course = stored.rounds, stored.tries, partners, stored.patience, momentum
        return cls(*course, stored.initialModel, deadlines, rule, tuple(named.criticals))

    def parallel(self, members: int) -> bool:
        """Whether a round that opens with so many members has a hidden sum."""
        return RelaySettings(partners=self.partners).parallel(members)

    def bar_for(self, candidates: int, away: int = 0) -> Bar | None:
        """What a proposal must pass if so many may vote. None if they are too few to judge it.

        Those who are `away` besides count as far as it takes to withstand as many liars.
        """
        rule = self.rule
        if (everyone := min(candidates + away, rule.committee)) < rule.fewest_validators:
            return None
        counts = range(max(min(candidates, everyone), rule.fewest_validators), everyone + 1)
        validators = next(n for n in counts if rule.liars_among(n) == rule.liars_among(everyone))
        bar = bar_for(self.rule, validators)
        return replace(bar, critical=self.criticals[validators - self.rule.fewest_validators])

    def to_contract(self) -> tuple[Any, ...]:
        rule, span = self.rule, VoteRange.of(self.rule)
        named = (
            list(Method).index(rule.test),
            list(Combiner).index(rule.combiner),
            rule.calibrated,
            round(rule.threshold * UNIT),
            -1 if rule.liars is None else rule.liars,
            rule.committee,
            span.lowest,
            span.highest,
            list(self.criticals),
        )
        durations = tuple(self.deadlines.model_dump().values())
        partners, momentum = _PARTNERS.index(self.partners), round(self.momentum * _THOUSAND)
        course = self.rounds, self.tries, partners, self.patience, momentum
        return *course, self.initial_model, durations, named
