"""The one way to the circuit of a version-1 proof, on its own or on chain.

Today's compiler still gives these circuits, and tests/stored pins their digests. A change to a
gadget, the layout or the encoding that moves a digest must leave the old form here, and have this
function use it.
"""

from covey.prover.circuit.circuit import Circuit
from covey.prover.circuit.compile import compile_circuit
from covey.prover.network.architecture import Architecture
from covey.prover.network.outputs import SignatureRule


def version_1_circuit(
    architecture: Architecture, batch_size: int, column_power: int, rule: SignatureRule
) -> Circuit:
    return compile_circuit(architecture, batch_size, column_power, rule)
