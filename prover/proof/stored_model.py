"""A committed model with its blinders as bytes, for a party's state and for an opening file.

The integers themselves are stored: quantising again on other hardware could round otherwise.
"""

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from covey.prover.bn254.curve import SCALAR_BYTES
from covey.prover.kzg.srs import Srs
from covey.prover.layers.base import InvalidNetwork, Parameters
from covey.prover.network.architecture import Architecture
from covey.prover.network.model import IntegerModel
from covey.prover.network.weights import weight_cells
from covey.prover.proof.commitments import ModelCommitment, ModelOpening, commit_model
from covey.prover.proof.memory import Piece


def encode_opening(opening: ModelOpening) -> bytes:
    blinders = b"".join(blinder.to_bytes(SCALAR_BYTES) for blinder in opening.blinders)
    arrays = {
        "blinders": np.frombuffer(blinders, np.uint8).reshape(-1, SCALAR_BYTES),
        "commitment": np.frombuffer(opening.commitment.encode(), np.uint8),
    }
    for node, parameters in opening.model.parameters.items():
        arrays[f"{node}.weights"] = np.ascontiguousarray(parameters.weights)
        arrays[f"{node}.bias"] = np.ascontiguousarray(parameters.bias)
        if parameters.divisors is not None:
            arrays[f"{node}.divisors"] = np.ascontiguousarray(parameters.divisors)
    return bytes(safetensors.numpy.save(arrays))


def decode_opening(
    data: bytes, architecture: Architecture, column_power: int, srs: Srs | None
) -> ModelOpening:
    """Undo `encode_opening`, and with a set-up check that the secrets open the commitment."""
    try:
        arrays = safetensors.numpy.load(data)
        parameters = {
            node: Parameters(
                arrays[f"{node}.weights"],
                arrays[f"{node}.bias"],
                arrays.get(f"{node}.divisors"),
                architecture.row_format(node),
            )
            for node in architecture.weight_shapes
        }
        blinders = [int.from_bytes(row.tobytes()) for row in arrays["blinders"]]
        public = ModelCommitment.decode(architecture, column_power, arrays["commitment"].tobytes())
    except (SafetensorError, KeyError, TypeError) as error:
        raise InvalidNetwork("the opening's weights are damaged") from error
    model = IntegerModel(architecture, parameters, public.multipliers, public.scales)
    if srs is None:
        cells = Piece(0, weight_cells(model, column_power))
        return ModelOpening(model, column_power, tuple(blinders), public, cells)
    opening = commit_model(srs, model, column_power, blinders)
    if opening.commitment != public:
        raise InvalidNetwork("the opening is damaged: it does not open its own commitment")
    return opening
