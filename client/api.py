"""Covey's Python API: proofs of one model, sealed evaluation, and federations.

docs/models.md, docs/sealed.md and docs/python.md describe the three.
Nothing here prompts or prints, and every refusal is a `CoveyError`. For the verifier contract,
see `covey.client.standalone.on_chain`.
"""

import importlib
from typing import TYPE_CHECKING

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

if TYPE_CHECKING:
    from covey.client.base.keys import new_key, open_key
    from covey.client.chain.errors import Stopped
    from covey.client.exports.predicting import Answers, predict
    from covey.client.federation.member import NotJoined
    from covey.client.project.folder import Project
    from covey.client.run.background import Background
    from covey.client.run.check import check_site
    from covey.client.run.deployment import deploy
    from covey.client.run.export import export
    from covey.client.run.hosting import local_chain, meeting_point
    from covey.client.run.members import (
        admit,
        leave,
        move_key,
        pause,
        remove,
        resume,
        run_organizer,
        run_party,
    )
    from covey.client.run.observer import Observer, watch
    from covey.client.run.projects import new_project, open_project
    from covey.client.run.rounds import accept_rounds, extend_rounds
    from covey.client.run.setups import new_setup
    from covey.client.simulation.run import run_simulation
    from covey.client.standalone.sealed.evaluating import Evaluated, evaluate
    from covey.client.standalone.sealed.evaluation import (
        Evaluation,
        VerifiedMetrics,
        verify_evaluation,
    )
    from covey.client.standalone.sealed.seal import Seal, check_seal, seal

__all__ = [
    "Answers",
    "Background",
    "CoveyError",
    "Evaluated",
    "Evaluation",
    "Fidelity",
    "Inspection",
    "InvalidProof",
    "Model",
    "NotJoined",
    "Observer",
    "Opening",
    "Project",
    "Proof",
    "Seal",
    "Srs",
    "Stopped",
    "Verified",
    "VerifiedMetrics",
    "accept_rounds",
    "admit",
    "check_seal",
    "check_site",
    "commit",
    "deploy",
    "evaluate",
    "export",
    "extend_rounds",
    "fidelity",
    "inspect",
    "leave",
    "load_srs",
    "local_chain",
    "meeting_point",
    "move_key",
    "new_key",
    "new_project",
    "new_setup",
    "open_key",
    "open_project",
    "pause",
    "predict",
    "prove",
    "remove",
    "resume",
    "run_organizer",
    "run_party",
    "run_simulation",
    "seal",
    "verify",
    "verify_evaluation",
    "watch",
]

# Imported on first use: torch and web3 take longer to load than a proof takes to make.
_LATE = {
    "base.keys": ("new_key", "open_key"),
    "chain.errors": ("Stopped",),
    "exports.predicting": ("Answers", "predict"),
    "federation.member": ("NotJoined",),
    "project.folder": ("Project",),
    "run.background": ("Background",),
    "run.check": ("check_site",),
    "run.deployment": ("deploy",),
    "run.export": ("export",),
    "run.hosting": ("local_chain", "meeting_point"),
    "run.members": (
        "admit",
        "leave",
        "move_key",
        "pause",
        "remove",
        "resume",
        "run_organizer",
        "run_party",
    ),
    "run.observer": ("Observer", "watch"),
    "run.projects": ("new_project", "open_project"),
    "run.rounds": ("accept_rounds", "extend_rounds"),
    "run.setups": ("new_setup",),
    "simulation.run": ("run_simulation",),
    "standalone.sealed.evaluating": ("Evaluated", "evaluate"),
    "standalone.sealed.evaluation": ("Evaluation", "VerifiedMetrics", "verify_evaluation"),
    "standalone.sealed.seal": ("Seal", "check_seal", "seal"),
}


def _late(name: str) -> object:
    for module, names in _LATE.items():
        if name in names:
            return getattr(importlib.import_module(f"covey.client.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:  # A type checker would accept any name.
    __getattr__ = _late
