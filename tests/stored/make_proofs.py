"""Pins what a release's proofs rest on: `python -m tests.stored.make_proofs FOLDER SETUP`.

It uses only names that 0.1.0 has, and tests/stored/version-1-proofs was made with that release.
"""

import hashlib
import json
import sys
from pathlib import Path

import numpy as np
import onnx
from click.testing import CliRunner

from covey.client.cli.main import main
from covey.prover.circuit.compile import compile_circuit
from covey.prover.circuit.encoding import encode_circuit
from covey.prover.network.outputs import SignatureRule
from tests.client.importers.onnx_files import node, write
from tests.prover import networks

SCHEMA = {
    "classes": ["well", "ill"],
    "features": ["age", "dose"],
    "shape": [2],
    "offset": [50.3, 1.1],
    "scale": [9.7, 0.6],
    "low": [-3.0, -3.0],
    "high": [3.0, 3.0],
}
TABLE = "dose,weight,age\n0.5,70,61\n1.25,81,47\n99,64,58\n0.1,77,33.3\n"


def circuit_digest(architecture, batch_size, power, probes, min_inputs):
    circuit = compile_circuit(architecture, batch_size, power, SignatureRule(probes, min_inputs))
    return hashlib.sha256(encode_circuit(circuit, b"")).hexdigest()


def pinned_circuits():
    rng = np.random.default_rng(1)
    named = [networks.every_layer(), networks.lenet5(), networks.tclearn_cnn()]
    named += [networks.perceptron(784, 64, 32, 10), networks.perceptron(30, 16, 1, zero_point=128)]
    for architecture in [*named, *(networks.random_architecture(rng) for _ in range(60))]:
        circuits = []
        for probes, min_inputs in (0, 256), (32, 256), (int(rng.integers(1, 129)), 4):
            batch_size = int(rng.choice([1, 2, 3, 17, 64, 128, 255]))
            power = int(rng.integers(16, 19) if architecture in named else rng.integers(8, 17))
            sizes = [batch_size, power, probes, min_inputs]
            circuits.append([*sizes, circuit_digest(architecture, *sizes)])
        yield json.dumps({"architecture": architecture.to_json(), "circuits": circuits}) + "\n"


def make(folder, setup):
    """An exported model, with proofs of a table that its schema clips, and of scaled floats."""
    folder.mkdir(parents=True)
    (folder / "circuits.jsonl").write_text("".join(pinned_circuits()))
    nodes = [node("Gemm", "x first", "a"), node("Relu", "a", "b"), node("Gemm", "b last", "y")]
    first, last = np.float32([[1, -1, 0.3], [0.5, 0.2, -1]]), np.float32([[1, 0], [0, 1], [0, 1]])
    model = onnx.load(write(folder / "model.onnx", nodes, [1, 2], first=first, last=last))
    model.metadata_props.add(key="covey.schema", value=json.dumps(SCHEMA))
    onnx.save(model, folder / "model.onnx")
    (folder / "table.csv").write_text(TABLE)
    np.savez(folder / "scaled.npz", x=np.float32([[1, 0.5], [-1, -0.2]]))
    for line in (
        "commit {0}/model.onnx {0}/table.csv -o {0}/model.opening",
        "prove {0}/model.onnx {0}/table.csv -o {0}/table.proof --opening {0}/model.opening",
        "prove {0}/model.onnx {0}/scaled.npz -o {0}/scaled.proof --opening {0}/model.opening",
    ):
        result = CliRunner().invoke(main, [*line.format(folder).split(), "--srs", setup, "--json"])
        assert result.exit_code == 0, result.output
    (folder / "commitment.txt").write_text(json.loads(result.stdout)["commitment"] + "\n")


if __name__ == "__main__":
    make(Path(sys.argv[1]), sys.argv[2])
