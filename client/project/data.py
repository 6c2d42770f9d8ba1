"""The data that a project's covey.toml names: a party's examples, and the organizer's pool."""

from pathlib import Path

from covey.client.base.settings import InvalidConfig
from covey.client.data.examples import Examples, RawData
from covey.client.data.schema import Schema
from covey.client.data.sources import read_data
from covey.client.project.folder import Project
from covey.client.project.model_code import import_file


def party_examples(project: Project, schema: Schema) -> Examples:
    party = project.config.party
    if party.data is None:
        raise InvalidConfig("party.data is not set: name this party's training data")
    return schema.apply(_read(project, party.data, party.labels, schema))


def organizer_pool(project: Project, schema: Schema | None = None) -> RawData:
    """Given the federation's schema, no column is read but its features and the label."""
    organizer = project.config.organizer
    if organizer.pool is None:
        raise InvalidConfig("organizer.pool is not set: name the labelled test data")
    if organizer.publishable != organizer.pool:
        raise InvalidConfig(
            f"organizer.publishable does not name {organizer.pool}. What is drawn from the pool "
            "goes on chain, public for good; name it there only if it may be published"
        )
    return _read(project, organizer.pool, organizer.labels, schema)


def _read(project: Project, source: Path, labels: Path | None, schema: Schema | None) -> RawData:
    path, settings = project.path(source), project.config.data
    if path.suffix == ".py":
        dataset = getattr(import_file(path), "dataset", None)
        if not callable(dataset):
            raise InvalidConfig(f"{path} needs dataset(), giving a torch Dataset")
        return read_data(dataset())
    return read_data(
        path,
        label=settings.label,
        labels=project.path(labels) if labels else None,
        features=schema.features if schema else None,
        ignore=() if schema else settings.ignore,
        shape=schema.shape if schema else None,
    )
