"""Which data a party runs on. The command line may name other data than covey.toml does."""

from pathlib import Path

from covey.client.base.settings import InvalidConfig
from covey.client.base.state import StateFolder, StateReader
from covey.client.project.folder import Project

_NOTE = "data-settings"
_KEYS = {"party": {"data", "labels"}, "data": {"task", "label", "time"}}


def with_data(project: Project, data: Path | str | None) -> Project:
    """The project with `data`, if given, in place of `party.data`."""
    if data is not None and project.config.party.labels:
        raise InvalidConfig(
            f"party.labels holds the labels of party.data, and would be paired with {data}: "
            "set both in covey.toml, or remove party.labels"
        )
    return project if data is None else project.overridden({"party.data": Path(data)})


def note_data(project: Project, state: StateFolder) -> None:
    tables = project.config.model_dump(mode="json", include=_KEYS)
    noted = {f"{table}.{key}": tables[table][key] for table, keys in _KEYS.items() for key in keys}
    state.write_json(_NOTE, noted)


def with_noted_data(project: Project, state: Path) -> Project:
    """The project with the data that this state folder's party last ran on, if it left a note."""
    noted = StateReader(state).read_json(_NOTE) if state.is_dir() else None
    return project.overridden(noted or {})
