"""Running the simulations of an experiment, and showing what they found."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from matplotlib import pyplot as plt

from covey.client.simulation.sweep import Summary, plan_sweep, run_sweep
from covey.client.simulation.workers import Workers

PLOTS = Path(__file__).parents[2] / "docs" / "plots"

# Thakur and Breslin's protocol with the plainest merge, and nothing that Covey adds.
PAPER = {
    "merge.rule": "mean",
    "training.balance_classes": False,
    "training.max_gradient_norm": 0,
    "exchange.graph.start": "previous",
}


@dataclass(frozen=True)
class Lab:
    """Finished runs are kept in `folder`. Empty it after changing the code."""

    mnist: Path
    fashion: Path
    seeds: int
    folder: Path
    workers: Workers

    def run(self, **settings: Any) -> list[Summary]:
        """One summary for each seed."""
        data = {} if "sites" in settings else {"data": str(self.mnist)}
        fixed = {**data, "baselines": "none", **settings}
        seeds = {"seed": [str(seed) for seed in range(self.seeds)]}
        return run_sweep(plan_sweep(self.folder, fixed, seeds), self.workers)


def percent(summaries: Sequence[Summary], method: str = "covey", of: str = "accuracy") -> float:
    return 100 * fmean(summary[of][method] for summary in summaries)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, a row at a time."""
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        cells = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)


@contextmanager
def plot(name: str, panels: int) -> Iterator[Sequence[Any]]:
    figure, axes = plt.subplots(1, panels, figsize=(4 * panels, 3), layout="constrained")
    yield axes
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(axis="y", alpha=0.3)
        panel.set_axisbelow(True)
    PLOTS.mkdir(exist_ok=True)
    figure.savefig(PLOTS / f"{name}.png", dpi=100)
