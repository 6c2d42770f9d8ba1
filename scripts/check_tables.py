"""Time the reading of large tables against pandas' plain read: python -m scripts.check_tables."""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click
import numpy as np
import pandas as pd

from covey.client.data.schema import fit_schema
from covey.client.data.sources import read_data

_MOST_RATIO = 2


def mixed_table(rows: int) -> pd.DataFrame:
    """A label and 30 features: 16 of numbers, 8 of categories, 4 of yes and no, and 2 of dates."""
    rng = np.random.default_rng(0)
    days = np.arange("2015-01-01", "2025-01-01", dtype="datetime64[D]").astype(str)
    makers: list[tuple[str, int, Callable[[], object]]] = [
        ("level", 8, lambda: rng.normal(50, 12, rows).round(2)),
        ("dose", 4, lambda: rng.lognormal(2, 1.5, rows).round(1)),
        ("visits", 4, lambda: rng.poisson(9, rows)),
        ("ward", 8, lambda: rng.choice(["north", "south", "east", "west", "day care"], rows)),
        ("sign", 4, lambda: rng.choice(["yes", "no"], rows)),
        ("seen", 2, lambda: rng.choice(days, rows)),
    ]
    table = pd.DataFrame(
        {f"{name} {at + 1}": make() for name, count, make in makers for at in range(count)}
    )
    for name in table.columns[::3]:
        table[name] = table[name].mask(rng.random(rows) < 0.1)
    return table.assign(outcome=rng.choice(["well", "ill"], rows))


def _seconds(work: Callable[[], object]) -> float:
    """The processor time of the faster of two runs."""
    times = []
    for _ in range(2):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def _ratio(title: str, own: Callable[[], object], other: Callable[[], object]) -> float:
    seconds, reference = _seconds(own), _seconds(other)
    print(f"{title}: {seconds:.2f} s against {reference:.2f} s, {seconds / reference:.2f} times")
    return seconds / reference


@click.command()
@click.option("--rows", default=1_000_000, show_default=True)
def main(rows: int) -> None:
    """Fail if reading a CSV file takes over twice as long as its reference."""
    table, read = mixed_table(rows), partial(read_data, label="outcome")
    with tempfile.TemporaryDirectory() as folder:
        csv, parquet, plain, late = (
            Path(folder, name) for name in ("a.csv", "a.parquet", "plain.csv", "late.csv")
        )
        table.to_csv(csv, index=False)
        table.to_parquet(parquet)
        numbers = table.filter(regex="level|visits|outcome")[:100_000].astype({"level 2": object})
        numbers.to_csv(plain, index=False)
        numbers.loc[len(numbers) - 1, "level 2"] = "yes"
        numbers.to_csv(late, index=False)
        ratios = [
            _ratio("CSV", partial(read, csv), partial(pd.read_csv, csv)),
            _ratio('A last "yes", against none', partial(read, late), partial(read, plain)),
        ]
        _ratio("Parquet", partial(read, parquet), partial(pd.read_parquet, parquet))
        raw = read(parquet)
    schema = fit_schema(raw.sample())
    seconds = _seconds(lambda: (schema.check(raw), schema.apply(raw)))  # type: ignore[func-returns-value]
    print(f"Checking and encoding into {schema.shape[0]} inputs: {seconds:.2f} s")
    if max(ratios) > _MOST_RATIO:
        raise click.ClickException(f"reading took over {_MOST_RATIO} times as long")


if __name__ == "__main__":
    main()
