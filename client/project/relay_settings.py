"""The [relay] table of covey.toml."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from covey.client.base.settings import AnyCase, Seconds, StrictModel
from covey.coalition.voting.rule import Combiner, Method, Rule

FEWEST_TEST_EXAMPLES = 20
# The contract has a circuit for each of these numbers of sealed examples.
SEALED_SIZES = (20, 25, 32, 40, 50, 64, 80, 100, 128, 160, 200, 256, 512, 1024)
_RATIO_THRESHOLD = 0.9
FEWEST_FOR_A_SUM = 3


class RelayDeadlines(StrictModel):
    """The most seconds that each phase may last.

    `propose` has the training, and serves Commit too. `sum` is for each later phase of a hidden
    sum, and `collect` also for the closing proofs.
    """

    open: Seconds = 600
    propose: Seconds = 3600
    sum: Seconds = 1200
    draw: Seconds = 600
    seal: Seconds = 1800
    reveal: Seconds = 600
    collect: Seconds = 3600


class RelaySettings(StrictModel):
    # Fixed on chain by the organizer.
    partners: AnyCase[Literal["all", "one"]] | None = None
    rounds: int = Field(default=200, ge=1, le=100_000)
    patience: int = Field(default=10, ge=1, le=255)
    momentum: float = Field(default=0.7, ge=0, le=0.999)
    tries: int = Field(default=2, ge=1, le=255)
    test: AnyCase[Method] = Method.T_TEST
    combiner: AnyCase[Combiner] = Combiner.SUM
    threshold: float | None = None
    calibrated: bool | None = None
    liars: int | None = None
    committee: int = Rule.committee
    deadlines: RelayDeadlines = RelayDeadlines()

    setup: Path = Path("setup.srs")

    # The organizer's own.
    pause: float = Field(default=5, ge=0)

    # Each member's own.
    lot_size: int = Field(default=1000, ge=2)
    step_size: float = Field(default=0.5, gt=0, le=1)
    held_out: float = Field(default=0.25, gt=0, lt=1)
    test_examples: int = Field(default=1000, ge=FEWEST_TEST_EXAMPLES)
    fresh_tests: bool = False
    sealed_examples: int = Field(default=256, ge=0)
    colluders: int | None = Field(default=None, ge=1)

    def parallel(self, members: int) -> bool:
        """Whether all members are partners in each round. From three up, that is the default."""
        return self.partners == "all" if self.partners else members >= FEWEST_FOR_A_SUM

    @property
    def rule(self) -> Rule:
        """The rule with its defaults: calibrated wherever its test allows."""
        usual = _RATIO_THRESHOLD if self.test is Method.LOSS_RATIO else Rule.threshold
        threshold = usual if self.threshold is None else self.threshold
        calibrated = self.test.gives_p_value if self.calibrated is None else self.calibrated
        return Rule(self.test, self.combiner, threshold, calibrated, self.liars, self.committee)

    @model_validator(mode="after")
    def _check(self) -> Self:
        _ = self.rule  # raises if it is unsafe
        if self.pause > self.deadlines.open / 2:
            raise ValueError("pause cannot exceed half of deadlines.open")
        return self
