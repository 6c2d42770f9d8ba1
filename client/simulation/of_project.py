"""The simulation settings that a project folder stands for."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from covey.client.base.settings import InvalidConfig
from covey.client.project.encoder_choice import located
from covey.client.project.exchange_settings import GraphSettings
from covey.client.project.folder import Project
from covey.client.project.scaffold import sample_shares

_USUAL_PARTIES = 3
_TABLES = {"protocol", "training", "merge", "exchange", "relay", "privacy"}


def project_settings(folder: Path, given: Mapping[str, Any]) -> dict[str, Any]:
    """The project's model, settings and data, less those that the `given` ones replace."""
    project = Project.load(folder)
    config = project.config
    unused = {"exchange": {"rounds", "setup", "deadlines"}, "relay": {"rounds"}}
    values = config.model_dump(include=_TABLES, exclude=unused, exclude_defaults=True)
    values["training"] = config.training.model_dump(exclude_unset=True)  # whose defaults vary
    values |= config.data.model_dump(exclude_defaults=True)
    if config.model.encoder:
        values["encoder"] = located(config.model.encoder, project.folder)
    if "model" not in given:
        values["model"] = project.path(config.model.code)
        values["initial_weights"] = _existing(project, config.model.initial_weights)
    if not given.keys() & {"sites", "data"}:
        values |= _own_data(project, given)
    if "sites" not in {*given, *values}:
        values["parties"] = max(len(named_addresses(config.exchange.graph)), _USUAL_PARTIES)
    if given.get("protocol", config.protocol) == "exchange":
        values["rounds"] = config.exchange.rounds
    elif "rounds" not in given:
        values["turns"] = config.relay.rounds
    return values


def named_addresses(graph: GraphSettings) -> list[str]:
    """The members that the edges and then the localities name, in the order of first mention."""
    groups = [*(graph.edges or ()), *graph.localities.values()]
    return list(dict.fromkeys(address for group in groups for address in group))


def _own_data(project: Project, given: Mapping[str, Any]) -> dict[str, Any]:
    """The data's settings: the sample parties as sites, or the party's data or pool to deal."""
    party, organizer = project.config.party, project.config.organizer
    data, pool = _existing(project, party.data), _existing(project, organizer.pool)
    labels, pool_labels = (one and project.path(one) for one in (party.labels, organizer.labels))
    if data is None and pool is None:
        raise InvalidConfig(
            f"neither party.data nor organizer.pool of {project.folder} names a file that exists: "
            "set one, or give --site or --data"
        )
    if data is None:
        return {"data": pool, "labels": pool_labels}
    values = {} if "pool" in given else {"pool": pool, "pool_labels": pool and pool_labels}
    if not given.keys() & {"parties", "split", "examples"} and (sites := sample_shares(data)):
        return values | {"sites": sites}
    return values | {"data": data, "labels": labels}


def _existing(project: Project, setting: Path | None) -> Path | None:
    return path if setting and (path := project.path(setting)).exists() else None
