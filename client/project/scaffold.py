"""Writing a new project: the commented settings, the model's file, and sample data."""

from collections.abc import Mapping, MutableMapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import tomlkit

from covey.client.base.settings import InvalidConfig
from covey.client.data.dealing import deal, set_aside
from covey.client.data.examples import RawData
from covey.client.data.samples import SAMPLES
from covey.client.data.writers import write_csv, write_npz
from covey.client.project.folder import CONFIG_NAME, Project
from covey.prover.tallies.task import TaskKind

LABEL = "label"
_SAMPLE_PARTIES = 3
_POOL_SHARE = 0.3
_IGNORED_BY_GIT = "*key*.json\nstate/\nchain/\nfederation.json\ndata/\nexport/\n"


def template(name: str) -> str:
    return (files("covey.client.project.templates") / name).read_text(encoding="utf-8")


def write_project(
    folder: Path,
    settings: Mapping[str, Any],
    model_code: str,
    pool: RawData | None = None,
    shares: Sequence[RawData] = (),
) -> Project:
    """Write a project from the template and `settings`. `pool` is declared shareable."""
    for name in (CONFIG_NAME, "model.py", *(["data"] if pool else [])):
        if (folder / name).exists():
            raise InvalidConfig(f"{folder / name} exists, and is never overwritten")
    (folder / "data").mkdir(parents=True, exist_ok=True)
    document = tomlkit.parse(template(CONFIG_NAME))
    if pool:
        _update(document, _write_data(folder, pool, shares))
    _update(document, settings)
    (folder / "model.py").write_text(model_code, encoding="utf-8")
    with (folder / ".gitignore").open("a", encoding="utf-8") as ignored:
        ignored.write(f"\n{_IGNORED_BY_GIT}")
    (folder / CONFIG_NAME).write_text(tomlkit.dumps(document), encoding="utf-8")
    return Project.load(folder)


def sample_data(name: str) -> tuple[RawData, list[RawData]]:
    """A pool, and the training data of three parties."""
    rng, raw = np.random.default_rng(0), SAMPLES[name]()
    pool, training = set_aside(raw, [int(len(raw) * _POOL_SHARE)], rng)
    return pool, deal(training, _SAMPLE_PARTIES, "iid", rng)


def data_files(folder: Path, pool: RawData, parties: int) -> list[Path]:
    """Where a project in this folder keeps its sample pool, and then each party's share."""
    names = ["pool", *(f"party-{number + 1}" for number in range(parties))]
    return [folder / f"data/sample-{name}.{'csv' if pool.features else 'npz'}" for name in names]


def sample_shares(first: Path) -> list[Path]:
    """All the sample parties' files, if `first` is the first one's and the others lie beside it."""
    numbers = range(1, _SAMPLE_PARTIES + 1)
    paths = [first.with_name(f"sample-party-{number}{first.suffix}") for number in numbers]
    return paths if paths[0] == first and all(path.exists() for path in paths) else []


def _write_data(folder: Path, pool: RawData, shares: Sequence[RawData]) -> dict[str, Any]:
    pool_path, first_path, *_ = paths = data_files(Path(), pool, len(shares))
    for path, raw in zip(paths, [pool, *shares], strict=True):
        if raw.features:
            write_csv(folder / path, raw, LABEL)
        else:
            write_npz(folder / path, raw)
    return {
        "data": _label_settings(pool),
        "party": {"data": str(first_path)},
        "organizer": {"pool": str(pool_path), "shareable": str(pool_path)},
    }


def _label_settings(pool: RawData) -> dict[str, Any]:
    settings: dict[str, Any] = {} if pool.kind is TaskKind.CLASS else {"task": str(pool.kind)}
    columns = list(pool.label_columns or [LABEL])
    if pool.features and pool.kind is TaskKind.SURVIVAL:
        settings["time"] = columns.pop(0)
    if pool.features:
        settings["label"] = columns if len(columns) > 1 else columns[0]
    return settings


def _update(table: MutableMapping[str, Any], values: Mapping[str, Any]) -> None:
    for key, value in values.items():
        if isinstance(value, Mapping) and key in table:
            _update(table[key], value)
        else:
            table[key] = value
