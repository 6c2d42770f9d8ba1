"""`covey inspect` for a project or a model.py."""

import logging
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from covey.client.project.config import Config, ModelSettings
from covey.client.project.folder import CONFIG_NAME, Project
from covey.client.simulation.costs.trial import Trial
from covey.client.standalone.inspection import inspect
from covey.client.standalone.model import Model
from covey.prover.circuit.fitting import tallies_cost
from covey.prover.constraints.relations import bits_for
from covey.prover.formats import PROJECT_FILE

logger = logging.getLogger(__name__)


def project_with(code: Path, folder: Path | None) -> Project:
    """The given project or that beside the file, or else the defaults, with this model's code."""
    folder = folder or code.parent
    if folder == code.parent and not (folder / CONFIG_NAME).exists():
        project = Project(folder, Config(version=PROJECT_FILE.version))
    else:
        project = Project.load(folder)
        logger.info("With the settings and the data of %s.", folder / CONFIG_NAME)
        if project.path(project.config.model.code).resolve() == code.resolve():
            return project
    # Any initial weights are another model's, and a folder is never taken for them.
    model = ModelSettings(code=code.absolute(), initial_weights=Path())
    return replace(project, config=project.config.model_copy(update={"model": model}))


def inspect_project(trial: Trial, parties: int) -> dict[str, Any]:
    """The facts of `Inspection`, for the federation's own circuit, and under `round` the costs.

    A relay proves no batch, so it has only the model's size.
    """
    schema, module = trial.schema, trial.module
    if trial.project.config.protocol == "relay":
        from covey.client.simulation.costs.relay import relay_cost

        return {
            "input_shape": schema.shape,
            "parameters": sum(parameter.numel() for parameter in module.parameters()),
            "classes": schema.task.size,
            "round": asdict(relay_cost(trial, parties)),
        }
    from covey.client.simulation.costs.exchange import exchange_cost

    circuit, cost = exchange_cost(trial, parties)
    alone = inspect(Model.from_module(module, schema.shape), circuit.batch_size)
    proofs, gas, setup_size = tallies_cost(circuit)
    found = replace(alone, setup_power=bits_for(setup_size), gas=gas, proofs=proofs)
    return asdict(found) | {"round": asdict(cost)}
