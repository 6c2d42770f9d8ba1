"""Run the four hospitals of UCI Heart Disease as an exchange, against each site's own models.

    python -m scripts.check_heart_exchange FOLDER [--real N] [--splits N]

FOLDER has a CSV file for each site, and test.csv. Each split takes 224 of its rows as the pool, and
holds out the rest. The first `--real` splits run as processes on a local chain, and their exports
answer the held-out rows through `predict` and through onnxruntime. The others are simulated.
"""

import argparse
import json
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import onnxruntime
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from covey.client import api
from covey.client.data.sources import read_data
from covey.client.run.local import LocalFederation

_LABEL, _POOL_ROWS, _ROUNDS = "disease", 224, 5
_OWN_MODELS = {"logistic": LogisticRegression, "boosting": HistGradientBoostingClassifier}
_TYPES = {"tensor(double)": float, "tensor(string)": object}


def own_model(kind: Any, site: Path, held_out: pd.DataFrame) -> float:
    """The AUC of what a site would fit by itself with scikit-learn."""
    rows = pd.read_csv(site).dropna(axis="columns", how="all")
    labels = rows.pop(_LABEL) == "yes"
    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    prepare = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    model = make_pipeline(prepare, kind()).fit(rows, labels)
    return _auc(held_out, model.predict_proba(held_out[rows.columns])[:, 1])


def real_exchange(sites: Sequence[Path], pool: Path, held_out: Path) -> float:
    """The parties' mean AUC, from their exports."""
    shares, rows = [read_data(site, label=_LABEL) for site in sites], pd.read_csv(held_out)
    settings, folder = {"exchange": {"rounds": _ROUNDS}}, pool.parent
    pooled = read_data(pool, label=_LABEL)
    with LocalFederation(folder, "anvil", settings, "mlp", pooled, shares, 14) as local:
        for site, copy in zip(sites, local.share_files, strict=True):
            shutil.copyfile(site, copy)  # the parties read the very files
        local.start()
        local.finish()
        if findings := api.watch(local.project).audit().findings:
            raise api.CoveyError(f"the audit found {findings}")
        exports = [api.export(local.project, folder / one, party=one) for one in local.parties]
    scores = []
    for export in exports:
        session = onnxruntime.InferenceSession(export.files[1])
        feed = {i.name: rows[i.name].to_numpy(_TYPES[i.type]) for i in session.get_inputs()}
        (risks,) = session.run(["probabilities"], feed)
        answers = api.predict(export.files[1], held_out)
        if answers.probabilities is None or np.abs(answers.probabilities - risks).max() > 1e-5:
            raise api.CoveyError("predict and onnxruntime disagree")
        scores.append(_auc(rows, risks[:, 1]))
    return fmean(scores)


def one_split(data: Path, seed: int, is_real: bool, folder: Path) -> dict[str, float]:
    sites = sorted(set(data.glob("*.csv")) - {data / "test.csv"})
    rows = pd.read_csv(data / "test.csv").sample(frac=1, random_state=seed)
    rows[:_POOL_ROWS].to_csv(pool := folder / "pool.csv", index=False)
    rows[_POOL_ROWS:].to_csv(held_out := folder / "held-out.csv", index=False)
    if is_real:
        covey = real_exchange(sites, pool, held_out)
    else:
        result = api.run_simulation(
            sites=sites, pool=pool, test=held_out, label=_LABEL, rounds=_ROUNDS, seed=seed
        )
        covey = result.metrics["auc"]["covey"]
    return {"covey": covey} | {
        name: fmean(own_model(kind, site, rows[_POOL_ROWS:]) for site in sites)
        for name, kind in _OWN_MODELS.items()
    }


def _auc(rows: pd.DataFrame, risks: Any) -> float:
    return float(roc_auc_score(rows[_LABEL] == "yes", risks))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--real", type=int, default=1)
    parser.add_argument("--splits", type=int, default=5)
    options, splits = parser.parse_args(), []
    for seed in range(options.splits):
        with tempfile.TemporaryDirectory() as folder:
            splits.append(one_split(options.folder, seed, seed < options.real, Path(folder)))
        print(json.dumps({"split": seed, "real": seed < options.real, **splits[-1]}), flush=True)
    means = {name: fmean(split[name] for split in splits) for name in splits[0]}
    print(json.dumps(means))
    return means["covey"] <= max(means[name] for name in _OWN_MODELS)


if __name__ == "__main__":
    sys.exit(main())
