"""Covey's Python API for one model on its own. docs/models.md has an example.

Every refusal is a `CoveyError`. For the contract, see `covey.client.standalone.on_chain`.
"""

from covey.client.standalone.inspection import Inspection, inspect
from covey.client.standalone.model import Model
from covey.client.standalone.opening import Opening
from covey.client.standalone.proof import Proof
from covey.client.standalone.proving import Fidelity, commit, fidelity, prove
from covey.client.standalone.verifying import Verified, verify
from covey.prover.errors import CoveyError
from covey.prover.kzg.srs import Srs
from covey.prover.kzg.srs_file import load_srs
from covey.prover.proof.statement import InvalidProof

__all__ = [
    "CoveyError",
    "Fidelity",
    "Inspection",
    "InvalidProof",
    "Model",
    "Opening",
    "Proof",
    "Srs",
    "Verified",
    "commit",
    "fidelity",
    "inspect",
    "load_srs",
    "prove",
    "verify",
]
