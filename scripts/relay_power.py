"""How often each voting rule accepts, with nine validators of whom two may lie.

python -m scripts.relay_power [--trials N] [--data MNIST_FOLDER]
"""

from pathlib import Path

import click
import numpy as np
from numpy.typing import NDArray

from covey.client.project.relay_settings import RelaySettings
from covey.coalition.voting.ballot import cast_votes
from covey.coalition.voting.calibration import bar_for
from covey.coalition.voting.conduct import Conduct
from covey.coalition.voting.rule import Method, Rule
from covey.coalition.voting.significance import Floats
from covey.coalition.voting.verdict import accepts

VALIDATORS, EXAMPLES = 9, 250
_VOTES_AT_ONCE = 256
# Each rule, by its keys under [relay].
RULES: dict[str, dict[str, object]] = {
    "Default": {},
    "Default at 0.1": {"threshold": 0.1},
    "t-test, Fisher, calibrated": {"combiner": "fisher"},
    "t-test, sum": {"calibrated": False},
    "t-test, sum, at 0.1": {"threshold": 0.1, "calibrated": False},
    "t-test, Fisher": {"combiner": "fisher", "calibrated": False},
    "Wilcoxon, sum": {"test": "wilcoxon", "calibrated": False},
    "Bootstrap, mean": {"test": "bootstrap", "calibrated": False},
    "Permuted t-test, mean": {"test": "permuted-t-test", "calibrated": False},
    "Global t-test": {"test": "global-t-test"},
    "Global t-test at 0.1": {"test": "global-t-test", "threshold": 0.1},
    "Loss ratio at 0.9": {"test": "loss-ratio"},
}
# How many standard errors better the proposal is, and what two validators do.
CASES = [
    (0, Conduct.HONEST),
    (0, Conduct.HIGH),
    (0, Conduct.SILENT),
    (1, Conduct.HONEST),
    (2, Conduct.HONEST),
    (2, Conduct.LOW),
]


def sample_votes(
    rule: Rule,
    losses: Floats,
    gains: Floats,
    *,
    standard_errors: float,
    examples: int,
    count: int,
    rng: np.random.Generator,
) -> NDArray[np.int64]:
    """Honest votes on test sets drawn from a population of losses and gains.

    The gains are shifted so that their true mean is `standard_errors` above zero for a test set
    of `examples`: 0 is a proposal that is no better.
    """
    shifted = gains - gains.mean() + standard_errors * gains.std() / np.sqrt(examples)
    votes = []
    for start in range(0, count, _VOTES_AT_ONCE):
        rows = rng.integers(len(gains), size=(min(_VOTES_AT_ONCE, count - start), examples))
        votes.append(cast_votes(rule, losses[rows], losses[rows] - shifted[rows], rng))
    return np.concatenate(votes)


def acceptance_rate(rule: Rule, honest_votes: NDArray[np.int64], conduct: Conduct) -> float:
    """The share of rows, one committee each, that accept when m members of it act as told."""
    bar = bar_for(rule, honest_votes.shape[1])
    accepted = 0
    for row in honest_votes.tolist():
        theirs = [vote for honest in row[: bar.liars] for vote in conduct.votes(rule, honest)]
        accepted += accepts(bar, theirs + row[bar.liars :])
    return accepted / len(honest_votes)


def real_losses(data: Path) -> tuple[Floats, Floats]:
    """A perceptron's losses after ten lots of 1,000, and its gains from an eleventh."""
    from covey.client.data.schema import fit_schema
    from covey.client.data.sources import read_data
    from covey.client.training.evaluate import example_losses
    from covey.client.training.networks import build_network
    from covey.client.training.settings import TrainingSettings
    from covey.client.training.train import train

    raw = read_data(data)
    schema = fit_schema(raw)
    examples = schema.apply(raw)
    module = build_network("mlp", schema.shape, len(schema.classes), seed=0)
    losses = []
    for start in range(0, 11_000, 1000):
        train(module, examples.take(slice(start, start + 1000)), TrainingSettings(), seed=start)
        losses.append(example_losses(module, examples.take(slice(11_000, None))))
    return losses[-2], losses[-2] - losses[-1]


def rates(rule: Rule, losses: Floats, gains: Floats, trials: int) -> list[float]:
    if rule.test in (Method.BOOTSTRAP, Method.PERMUTED_T_TEST):
        trials //= 20
    votes = {
        better: sample_votes(
            rule,
            losses,
            gains,
            standard_errors=better,
            examples=EXAMPLES,
            count=trials * VALIDATORS,
            rng=np.random.default_rng(better),
        ).reshape(trials, VALIDATORS)
        for better in {better for better, _ in CASES}
    }
    return [acceptance_rate(rule, votes[better], conduct) for better, conduct in CASES]


@click.command(help="Print acceptance rates in percent. Resampling tests get 1 trial in 20.")
@click.option("--trials", type=click.IntRange(20), default=10_000)
@click.option("--data", type=click.Path(path_type=Path), help="Real gains, not normal ones.")
def main(trials: int, data: Path | None) -> None:
    normal = np.random.default_rng(0).normal(size=200_000)
    losses, gains = real_losses(data) if data else (np.ones_like(normal), normal)
    click.echo(" | ".join(["Rule", *(f"{better} s.e., {conduct}" for better, conduct in CASES)]))
    for name, keys in RULES.items():
        found = rates(RelaySettings.model_validate(keys).rule, losses, gains, trials)
        click.echo(" | ".join([name, *(f"{100 * rate:.1f}" for rate in found)]))


if __name__ == "__main__":
    main()
