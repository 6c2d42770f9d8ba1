"""Run an exchange of small vision transformers on the sample digits, against training alone.

    python -m scripts.check_transformer_federation [--seeds N] [--real]

The comparison is simulated. `--real` instead runs one round of two parties on a local chain, with
proofs, and audits and exports it.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from statistics import fmean
from typing import Any

from covey.client import api

_MODEL = """import torch
from torch import nn


class Transformer(nn.Module):
    def __init__(self, shape, outputs, width=32):
        super().__init__()
        self.patches = nn.Conv2d(shape[0], width, shape[1] // 2, shape[1] // 2)
        self.token = nn.Parameter(torch.zeros(1, 1, width))
        self.places = nn.Parameter(0.5 * torch.randn(1, 5, width))
        self.block = nn.TransformerEncoderLayer(
            width, 4, 2 * width, 0.0, "gelu", batch_first=True, norm_first=True
        )
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, outputs))

    def forward(self, x):
        x = self.patches(x).flatten(2).transpose(1, 2)
        x = torch.cat([self.token.expand(len(x), -1, -1), x], 1) + self.places
        return self.head(self.block(x)[:, 0])


def build_model(shape, outputs):
    return Transformer(shape, outputs)
"""
_TRAINING = {"optimiser": "adam", "learning_rate": 0.003, "epochs": 4, "batch_size": 32}


def _project(folder: Path, **settings: Any) -> api.Project:
    api.new_project(folder / "project", example="digits", training=_TRAINING, **settings)
    (folder / "project" / "model.py").write_text(_MODEL)
    return api.open_project(folder / "project")


def simulated(folder: Path, seeds: int) -> bool:
    settings: dict[str, Any] = {
        "project": _project(folder).folder,
        "data": "digits",
        "parties": 6,
        "rounds": 5,
    }
    gains = []
    for seed in range(seeds):
        result = api.run_simulation(**settings, split="dirichlet:0.5", baselines="alone", seed=seed)
        accuracy = result.metrics["accuracy"]
        print(f"seed {seed}: {accuracy['covey']:.3f}, alone {accuracy['alone']:.3f}", flush=True)
        gains.append(accuracy["covey"] - accuracy["alone"])
    return fmean(gains) > 0


def real(folder: Path) -> bool:
    organizer, *parties = (api.new_key(folder / f"{at}.json", "for one trial") for at in range(3))
    with api.local_chain(folder / "chain", fund=[organizer.address]) as chain:
        exchange = {"rounds": 1, "test_inputs": 32}
        project = _project(folder, chain={"url": chain.url}, exchange=exchange)
        api.new_setup(project.folder / "setup.srs", power=12)
        api.deploy(project, organizer)
        api.admit(project, organizer, *(party.address for party in parties))
        with api.Background() as members:
            members.start(api.run_organizer, project, organizer)
            for party, data in zip(
                parties, sorted(project.folder.glob("data/*party*")), strict=False
            ):
                members.start(api.run_party, project, party, consent=True, data=data)
            members.wait()
        audit = api.watch(project).audit()
        exported = api.export(project, folder / "export", party=parties[0].address)
        print(audit.summary, f"Proved score: {exported.score}")
        return not audit.findings


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--real", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        return not (real(Path(folder)) if options.real else simulated(Path(folder), options.seeds))


if __name__ == "__main__":
    sys.exit(main())
