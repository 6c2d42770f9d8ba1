"""The one way to the circuit of a version-1 proof, on its own or on chain.

Today's compiler still gives these circuits, and tests/stored pins their digests. A change to a
gadget or the layout that moves a digest must leave the old form here, and have this function use
it.
"""

from covey.client.version_1.encoding import encode_version_1
from covey.prover.circuit.circuit import Circuit
from covey.prover.circuit.compile import compile_circuit
from covey.prover.circuit.encoding import encode_circuit
from covey.prover.network.architecture import Architecture
from covey.prover.network.outputs import SignatureRule


class Version1Circuit(Circuit):
    """A circuit for which `encode_circuit` gives the bytes of version 1."""


encode_circuit.register(Version1Circuit, encode_version_1)


def version_1_circuit(
    architecture: Architecture, batch_size: int, column_power: int, rule: SignatureRule
) -> Circuit:
    return Version1Circuit(**vars(compile_circuit(architecture, batch_size, column_power, rule)))
