"""Proofs of published models, in units of the release's time for one image through ResNet-18."""

from collections.abc import Iterable
from pathlib import Path

from scripts.benchmarks.floor import floor_seconds
from scripts.benchmarks.release import release_folder
from scripts.benchmarks.tables import as_megabytes, as_seconds, show
from scripts.benchmarks.timing import serial_share
from scripts.check_large_models import measured, reference_figures


def large_proofs(names: Iterable[str], setup: Path) -> None:
    r, rows = reference_figures(setup, release_folder())["seconds"], []
    for name in names:
        stages = measured(name, setup)
        proof = stages["prove"]
        floor = floor_seconds(proof["cells"], proof["column_power"], proof["proofs"])
        rows.append(
            (
                name,
                as_seconds(stages["commit"]["seconds"]),
                as_seconds(proof["seconds"]),
                f"{proof['seconds'] / proof['inputs'] / r:.2f} R",
                f"{serial_share(proof['cpu_seconds'], proof['seconds']):.1%}",
                f"{proof['seconds'] / floor:.1f}",
                as_megabytes(max(stage["memory"] for stage in stages.values())),
                f"{stages['verify']['gas']:,} in {stages['verify']['transactions']}",
            )
        )
    header = f"R is {as_seconds(r)}", "Committing", "Proving", "For each input", "Serial share"
    show((*header, "Over the floor", "Memory", "Gas, in transactions"), rows)
