"""Many simulations, each kept in a file as soon as it ends, so that a stopped sweep resumes."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from math import prod
from pathlib import Path
from statistics import fmean
from typing import Any

from covey.client.data.writers import write_rows
from covey.client.simulation.run import simulate, world_maker
from covey.client.simulation.settings import InvalidSimulation, Simulation, full_name
from covey.client.simulation.stamp import simulation_stamp
from covey.client.simulation.workers import INLINE, Workers
from covey.prover.files import write_private
from covey.prover.formats import SIMULATION_RESULTS

MAX_RUNS = 100_000

Summary = dict[str, Any]


@dataclass(frozen=True)
class SweepRun:
    varied: dict[str, str]
    settings: Simulation
    path: Path

    def stored(self) -> Summary | None:
        try:
            summary: Summary = json.loads(self.path.read_bytes())
            found = summary["format_version"]
        except FileNotFoundError:
            return None
        except (ValueError, KeyError, TypeError) as error:
            raise InvalidSimulation(f"{self.path} is damaged; delete it to run it again") from error
        SIMULATION_RESULTS.check(found, InvalidSimulation, str(self.path))
        return summary


def plan_sweep(
    folder: Path, fixed: Mapping[str, Any], axes: Mapping[str, Sequence[str]]
) -> list[SweepRun]:
    """Check and list every combination. A run's file is named for all that decides it."""
    if (count := prod(map(len, axes.values()))) > MAX_RUNS:
        raise InvalidSimulation(f"the sweep has {count:,} runs; the limit is {MAX_RUNS:,}")
    if len(set(map(full_name, axes))) < len(axes):
        raise InvalidSimulation("the sweep varies one setting under two names")
    if repeated := [name for name, values in axes.items() if len(set(values)) < len(values)]:
        raise InvalidSimulation(f"the sweep gives {repeated[0]} the same value twice")
    # A varied setting replaces a fixed one, whichever name each goes by.
    fixed = {full_name(name): value for name, value in fixed.items()}
    runs = []
    for values in product(*axes.values()):
        varied = dict(zip(axes, values, strict=True))
        settings = Simulation.from_names(
            fixed | {full_name(name): value for name, value in varied.items()}
        )
        name = hashlib.sha256((settings.model_dump_json() + simulation_stamp(settings)).encode())
        runs.append(SweepRun(varied, settings, folder / "runs" / f"{name.hexdigest()[:20]}.json"))
    return runs


def run_sweep(
    runs: Sequence[SweepRun], workers: Workers, advance: Callable[[int], None] = lambda _: None
) -> list[Summary]:
    """Do the runs that are missing. Each worker takes one whole run at a time."""
    pending = list({run.path: run for run in runs if run.stored() is None}.values())
    advance(len(runs) - len(pending))
    for run in pending:
        run.path.parent.mkdir(parents=True, exist_ok=True)
    for place, summary in workers.as_finished(partial(_summary, run.settings) for run in pending):
        write_private(pending[place].path, json.dumps(summary).encode())
        advance(1)
    return [run.stored() or {} for run in runs]


def write_sweep(path: Path, runs: Sequence[SweepRun], summaries: Sequence[Summary]) -> None:
    methods = list(dict.fromkeys(name for summary in summaries for name in final_means(summary)))
    rows = (
        [*run.varied.values(), *map(final_means(summary).get, methods), run.path.name]
        for run, summary in zip(runs, summaries, strict=True)
    )
    write_rows(path, [*runs[0].varied, *methods, "file"], rows)


def means_over_seeds(runs: Sequence[SweepRun], summaries: Sequence[Summary]) -> list[Summary]:
    groups: dict[tuple[tuple[str, str], ...], list[Summary]] = {}
    for run, summary in zip(runs, summaries, strict=True):
        key = tuple((name, value) for name, value in run.varied.items() if name != "seed")
        groups.setdefault(key, []).append(summary)
    return [
        {
            "varied": dict(key),
            "seeds": len(group),
            "metric": (metric := _metric(group[0])),
            metric: {name: fmean(one[metric][name] for one in group) for name in group[0][metric]},
        }
        for key, group in groups.items()
    ]


def final_means(summary: Summary) -> dict[str, float]:
    """Each method's result, in a run's summary or in a mean over seeds."""
    return dict(summary[_metric(summary)])


def _metric(summary: Summary) -> str:
    return str(summary.get("metric", "accuracy"))  # Release 0.1.0 knew no other.


def _summary(settings: Simulation) -> Summary:
    return simulate(world_maker(settings), INLINE).summary()
