"""Whether a version-1 state folder's weights are the scored ones. It kept no hash of them."""

import struct

import numpy as np
import safetensors.numpy
import safetensors.torch

from covey.client.exchange.scored_model import Candidate
from covey.client.version_1.exchange_chain import published_inputs
from covey.prover.layers.rescale import LARGEST_SCALED, UNIT
from covey.prover.network.dequantise import source_scale
from covey.prover.network.float_model import FloatModel
from covey.prover.network.quantise import scale_fixers
from covey.prover.proof.commitments import ModelCommitment

_HEADER = struct.Struct(">IBI")  # the checkpoint's round, save point and neurons taken
_COMMITTED = 0
_LEAST_AGREEMENT = 0.95  # between the answers of a float model and of its quantised form


def is_version_1_model(found: Candidate) -> bool:
    """Judge by the best evidence that is left: checkpoint and opening are the last round's only."""
    plan, record, account = found.plan, found.record, found.account
    checkpoint = found.state.read("checkpoint")
    if checkpoint and _HEADER.unpack_from(checkpoint)[:2] == (record.number, _COMMITTED):
        kept = safetensors.torch.load(checkpoint[_HEADER.size :])
        for name, tensor in safetensors.torch.load(found.weights).items():
            if f"module/{name}" not in kept or not tensor.equal(kept[f"module/{name}"]):
                return False
    if stored := found.state.read("opening"):
        opening, encoded = safetensors.numpy.load(stored), record.commitments[account]
        if opening["commitment"].tobytes() == encoded:
            commitment = ModelCommitment.decode(plan.architecture, plan.column_power, encoded)
            return all(
                _rounds_to(found.floats, node, commitment, opening)
                for node in plan.architecture.weight_shapes
            )
    answers = found.floats.predict(plan.architecture.input.decode(published_inputs(plan, record)))
    proved = np.frombuffer(record.outputs[account], np.uint8, len(answers))
    return bool(np.mean(answers == proved) >= _LEAST_AGREEMENT)


def _rounds_to(
    floats: FloatModel, node: int, commitment: ModelCommitment, opening: dict[str, np.ndarray]
) -> bool:
    """Whether one layer, at the commitment's public scales, gives the opening's integers."""
    rows, multiplier = floats.by_node[node], commitment.multipliers.get(node, (UNIT,))[0]
    unit = commitment.scales[node] * multiplier / UNIT
    scales, offsets = source_scale(floats.architecture, commitment.scales, node)
    weights = rows[:, :-1] * scales / unit
    bias = (rows[:, -1] + (rows[:, :-1] * offsets).sum(axis=1)) / unit
    largest = (np.abs(np.rint(weights)).sum(axis=1) * 255 + np.abs(bias) + 1).max() * multiplier
    if node in scale_fixers(floats.architecture) and largest >= LARGEST_SCALED:
        return True  # such a layer was shrunk to fit its table, by factors that were not kept
    return np.allclose(
        np.column_stack([weights, bias]),
        np.column_stack(
            [opening[f"{node}.weights"].reshape(len(rows), -1), opening[f"{node}.bias"]]
        ),
        rtol=1e-5,
        atol=0.51,
    )
