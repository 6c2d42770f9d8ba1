"""Makes small files of every stored format, which every later Covey must open.

    python -m tests.stored.make_release tests/stored/release-X.Y.Z

Run it once, on the code of the release. The folder never changes afterwards.
"""

import json
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from torch import nn

from covey.client import api
from covey.client.simulation.sweep import plan_sweep, run_sweep
from covey.client.simulation.workers import INLINE
from covey.prover import formats
from tests.prover import gadget_networks
from tests.stored import make, make_finished
from tests.stored.files import FORMATS
from tests.stored.make_proofs import circuit_digest

SETUP_POWER = 10
# Where each format's examples lie.
EXAMPLES = [
    (formats.SETUP, "setup.srs"),
    (formats.ARCHITECTURE, "circuits.jsonl"),
    (formats.SCHEMA, "*/federation.json"),
    (formats.SUMMARY, "relay/site-*.json"),
    (formats.PROOF, "*.proof"),
    (formats.OPENING, "*.opening"),
    (formats.SEAL, "*.seal"),
    (formats.EVALUATION, "*.evaluation"),
    (formats.WEIGHTS, "*/initial.safetensors"),
    (formats.EXPORT, "*/export/model.onnx"),
    (formats.PROJECT_FILE, "*/covey.toml"),
    (formats.FEDERATION_FILE, "*/federation.json"),
    (formats.MANIFEST, "*/chain/blocks.jsonl"),
    (formats.CONTRACTS, "*/chain/blocks.jsonl"),
    (formats.STATE_FOLDER, "*/state/*/*/covey-state.json"),
    (formats.CHAIN_FOLDER, "*/chain/covey-state.json"),
    (formats.SIMULATION_RESULTS, "runs/*.json"),
    (formats.FEATURE_CACHE, "exchange/state/features/*.sqlite"),
]


def in_slices():
    """Cut even a small batch. A file states its slices' size, so a verifier needs no such patch."""
    return patch("covey.prover.circuit.fitting._slice_size", return_value=16)


def pin_circuits(folder):
    """A proof is checked against a circuit that is compiled anew, so circuits are a format too."""
    rng = np.random.default_rng(2)
    named = [gadget_networks.transformer(), gadget_networks.convolutional()]
    drawn = [gadget_networks.random_gadget_architecture(rng, seed) for seed in range(24)]
    with (folder / "circuits.jsonl").open("w") as file:
        for architecture in [*named, *drawn]:
            sizes = [int(rng.choice([1, 3, 17])), int(rng.integers(10, 17)), 0, 256]
            circuits = [[*sizes, circuit_digest(architecture, *sizes)]]
            print(
                json.dumps({"architecture": architecture.to_json(), "circuits": circuits}),
                file=file,
            )


def pin_gadgets(folder, srs):
    """A network that 0.1.0 could not prove, in slices."""
    torch.manual_seed(0)
    module = nn.Sequential(nn.Linear(3, 6), nn.LayerNorm(6), nn.PReLU(), nn.Linear(6, 2))
    x = torch.randn(20, 3)
    np.savez(folder / "gadgets.npz", x=x.numpy())
    opening = api.commit(api.Model.from_module(module, (3,)), x.numpy(), srs, len(x))
    opening.save(folder / "gadgets.opening")
    with in_slices():
        proof = api.prove(opening, x.numpy(), srs)
    assert proof.slice_size
    proof.save(folder / "gadgets.proof")
    return {"commitment": opening.commitment, "predictions": proof.predictions}


def pin_evaluation(folder, srs, name, model, data, opening=None):
    model = api.Model.from_onnx(folder / model)
    seal = api.seal(folder / data, model, srs, folder / f"{name}.seal")
    proof = api.evaluate(model, folder / data, seal, srs, opening).proof
    proof.save(folder / f"{name}.evaluation")
    metrics = api.verify_evaluation(proof, srs, data_commitment=seal.commitment).metrics
    return {"data": data, "data_commitment": seal.commitment, "metrics": metrics}


def pin_evaluations(folder, srs):
    """Numbers through a committed model, and a mixed table through an export, in slices."""
    opening = api.Opening.load(folder / "model.opening", srs)
    numbers = pin_evaluation(folder, srs, "numbers", "model.onnx", "data.npz", opening)
    make_finished.records(3)[:24].to_csv(folder / "table.csv", index=False)
    with in_slices():
        table = pin_evaluation(folder, srs, "table", "relay/export/model.onnx", "table.csv")
    return {"numbers": numbers, "table": table}


def pin_sweep(folder):
    settings = {"data": "breast-cancer", "parties": 2, "rounds": 1, "baselines": "none"}
    (summary,) = run_sweep(plan_sweep(folder, settings, {"seed": ["0"]}), INLINE)
    return summary["accuracy"]


def make_release(folder):
    assert [each for each, _ in EXAMPLES] == FORMATS, "every format needs an example"
    make.make(folder, SETUP_POWER)
    srs = api.load_srs(folder / "setup.srs")
    pin_circuits(folder)
    facts = {"gadgets": pin_gadgets(folder, srs), "sweep": pin_sweep(folder)}
    make_finished.make(folder)
    facts["evaluations"] = pin_evaluations(folder, srs)
    facts["versions"] = {each.name: each.version for each in FORMATS}
    (folder / "facts.json").write_text(json.dumps(facts, indent=1) + "\n")
    assert all(any(folder.glob(pattern)) for _, pattern in EXAMPLES)


if __name__ == "__main__":
    make_release(Path(sys.argv[1]).absolute())
