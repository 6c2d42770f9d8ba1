"""The voting rule of a relay: which test, which combiner, and how many liars it withstands."""

from dataclasses import dataclass
from enum import StrEnum

from covey.prover.errors import CoveyError

MAX_COMMITTEE = 64
_FEWEST_FOR_A_LIAR = 4


class InvalidRule(CoveyError, ValueError):
    """The rule would accept worse models, or cannot withstand its number of liars."""


class Method(StrEnum):
    """The thesis's six tests. The contract numbers them in this order."""

    T_TEST = "t-test"
    BOOTSTRAP = "bootstrap"
    WILCOXON = "wilcoxon"
    PERMUTED_T_TEST = "permuted-t-test"
    GLOBAL_T_TEST = "global-t-test"
    LOSS_RATIO = "loss-ratio"

    @property
    def gives_p_value(self) -> bool:
        """Whether each validator finds a p-value of its own, which a combiner then joins."""
        return self not in (Method.GLOBAL_T_TEST, Method.LOSS_RATIO)


class Combiner(StrEnum):
    """How p-values are joined. The contract numbers them in this order."""

    SUM = "sum"
    FISHER = "fisher"


@dataclass(frozen=True)
class Rule:
    """How a relay judges a proposal. An unsafe rule cannot be made, and `Rule()` is the default."""

    test: Method = Method.T_TEST
    combiner: Combiner = Combiner.SUM
    threshold: float = 0.4
    calibrated: bool = True
    liars: int | None = None
    committee: int = 17

    def __post_init__(self) -> None:
        highest = 1.0 if self.test is Method.LOSS_RATIO else 0.5
        if not 1e-6 <= self.threshold <= highest:
            raise InvalidRule(
                f"threshold is {self.threshold}, but {self.test} needs one from 0.000001 to "
                f"{highest}: a higher one accepts a run of ever worse models"
            )
        if not self.test.gives_p_value and (self.calibrated or self.combiner is Combiner.FISHER):
            raise InvalidRule(
                f"{self.test} gives no p-value per validator, so it can be neither calibrated "
                "nor combined by Fisher's method"
            )
        if self.liars is not None and self.liars < 0:
            raise InvalidRule(f"liars is {self.liars}, but cannot be negative")
        if self.committee > MAX_COMMITTEE:
            raise InvalidRule(f"committee is {self.committee}, but the limit is {MAX_COMMITTEE}")
        self.liars_among(self.committee)

    @property
    def fewest_validators(self) -> int:
        """The fewest voters: the honest must be over two thirds, and a variance needs two."""
        return max(3 * (self.liars or 0) + 1, 2 if self.test is Method.GLOBAL_T_TEST else 1)

    def validators_among(self, members: int) -> int:
        """How many members vote: all but the partner, up to the committee's size."""
        return min(members - 1, self.committee)

    def liars_among(self, validators: int) -> int:
        """How many liars to withstand: as set, or else just under a quarter, and one among four."""
        if validators < self.fewest_validators:
            raise InvalidRule(
                f"{self.test} with {self.liars or 0} liars needs at least "
                f"{self.fewest_validators} validators besides the partner, not {validators}"
            )
        if self.liars is not None:
            return self.liars
        return 1 if validators == _FEWEST_FOR_A_LIAR else (validators - 1) // 4
