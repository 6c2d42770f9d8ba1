"""Experiments on sites whose own models answer at chance."""

from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from covey.client.data.examples import RawData
from covey.client.data.sources import read_data
from scripts.experiments.lab import Lab, print_table

_SITES, _IMAGES_A_SITE, _TEST_IMAGES = 4, 1000, 4000
_SHIRT, _RARE_SHARE = "6", 0.05
_CASES: dict[str, tuple[bool, dict[str, Any]]] = {
    "one site has no shirts": (True, {}),
    "balance_classes = false": (False, {"training.balance_classes": False}),
    "epsilon 8": (False, {"privacy.epsilon": 8, "privacy.delta": 1e-5}),
}


def weak_sites(lab: Lab) -> None:
    """Four sites tell Fashion-MNIST's shirts, which are 5% of their images, from the rest."""
    images = read_data(lab.fashion)

    def row(name: str) -> list[object]:
        one_class, settings = _CASES[name]
        shares = [0 if one_class else _RARE_SHARE, *[_RARE_SHARE] * (_SITES - 1)]
        *sites, pool, test = _write_files(lab.folder / f"sites-{one_class}", images, shares)
        runs = lab.run(sites=",".join(sites), pool=pool, test=test, baselines="alone", **settings)
        cells = (
            np.mean([[site[method][metric] for site in one["sites"]] for one in runs], axis=0)
            for metric, method in product(("auc", "balanced_accuracy"), ("covey", "alone"))
        )
        return [name, *(", ".join(f"{100 * value:.1f}" for value in cell) for cell in cells)]

    print_table(["Case", "AUC", "Alone", "Balanced accuracy", "Alone"], map(row, _CASES))


def _write_files(folder: Path, images: RawData, shares: list[float]) -> list[str]:
    """A file for each site, with that share of shirts, then the pool and the test file."""
    is_shirt = images.required_labels() == _SHIRT
    shirts, others = (iter(np.flatnonzero(marks)) for marks in (is_shirt, ~is_shirt))
    parts = [*((_IMAGES_A_SITE, share) for share in shares), *[(_TEST_IMAGES, _RARE_SHARE)] * 2]
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{number}.npz" for number in range(len(parts))]
    for path, (size, share) in zip(paths, parts, strict=True):
        chosen = sorted(next(shirts if at < share * size else others) for at in range(size))
        np.savez(path, x=images.values[chosen], y=is_shirt[chosen].astype(np.int64))
    return [str(path.resolve()) for path in paths]
