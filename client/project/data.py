"""The data that a project's covey.toml names: a party's examples, and the organizer's."""

from pathlib import Path
from typing import Any

from covey.client.base.settings import InvalidConfig
from covey.client.data.examples import Examples, RawData, no_labels
from covey.client.data.identifiers import refuse_identifiers
from covey.client.data.labels import Labelling
from covey.client.data.measurements import refuse_copied_labels, refuse_missing_codes
from covey.client.data.names import column_key, listed
from covey.client.data.schema import Schema, fit_schema
from covey.client.data.sources import Source, in_one_spelling, label_names, read_data, read_for
from covey.client.data.stand_in import stand_in_table
from covey.client.data.summary import Summary
from covey.client.project.config import DataSettings
from covey.client.project.encoder_choice import EncoderChoice
from covey.client.project.folder import Project
from covey.client.project.model_code import import_file
from covey.prover.tallies.task import TaskKind


def party_examples(project: Project, schema: Schema) -> Examples:
    party = project.config.party
    if party.data is None:
        raise InvalidConfig("party.data is not set: name this party's training data")
    return schema.apply(_read(project, party.data, party.labels, schema))


def founding_data(project: Project, kept: Schema | None = None) -> tuple[Schema, Examples]:
    """A new federation's schema, and the pool's examples.

    The schema is `kept`, or comes from the sites' summaries, else from the pool, else from
    [data.columns]. A relay has no use for a pool besides, so without one its examples are made up.
    """
    config = project.config
    data, organizer, is_relay = config.data, config.organizer, config.protocol == "relay"
    if config.model.encoder and (organizer.summaries or not organizer.pool):
        raise InvalidConfig(
            "an encoder's features are scaled by those of organizer.pool: name a few hundred "
            "labelled examples there, and leave out organizer.summaries"
        )
    if is_relay and not (organizer.summaries or organizer.pool or data.columns):
        raise InvalidConfig(
            "a relay takes its schema from organizer.summaries, organizer.pool or [data.columns], "
            "and none is set"
        )
    if not organizer.summaries and (organizer.pool or not is_relay):
        pool = organizer_pool(project, kept)
        schema = kept or fit_schema(pool, data.classes, data.columns)
        return schema, schema.apply(pool)
    summaries = {str(path): Summary.load(project.path(path)) for path in organizer.summaries}
    labelling = Labelling.of(data.task, data.label, data.time)
    table = stand_in_table(
        summaries,
        data.columns,
        labelling,
        data.classes,
        data.features,
        data.ignore,
        data.as_recorded,
    )
    schema = kept or fit_schema(table, data.classes, data.columns)
    return schema, schema.apply(table if is_relay else organizer_pool(project, schema))


def organizer_pool(project: Project, schema: Schema | None = None) -> RawData:
    """Read the organizer's pool. Given a schema, only its features and label are read."""
    organizer = project.config.organizer
    if organizer.pool is None:
        raise InvalidConfig("organizer.pool is not set: name the labelled test data")
    if organizer.pool not in (organizer.shareable, organizer.publishable):
        raise InvalidConfig(
            f"organizer.shareable does not name {organizer.pool}. Members see its column names "
            "and statistics and, in an exchange, the records that are drawn from it, and a member "
            "can leak them; name it there only if you may share it so"
        )
    pool = _read(project, organizer.pool, organizer.labels, schema)
    if schema is None and pool.features is None:  # A table was judged as it was read.
        refuse_identifiers(pool, project.config.data.not_identifiers)
    return pool


def read_source(
    settings: DataSettings,
    path: Path,
    labels: Path | None = None,
    schema: Schema | None = None,
    encoder: EncoderChoice | None = None,
) -> RawData:
    """Labelled data that is fit to train on under the schema, or without one, to fit a schema to.

    A .py file gives a dataset.
    """
    source = _dataset_of(path) if path.suffix == ".py" else path
    if encoder:
        return _read_encoded(settings, source, labels, schema, encoder)
    if schema and schema.encoder:
        raise InvalidConfig(
            f"the federation's inputs come from the encoder {schema.encoder.name}: "
            "name it, or a folder with its files, as model.encoder"
        )
    if settings.text:
        raise InvalidConfig("data.text is only for reading through the encoder in model.encoder")
    if schema:
        _require_listed(schema, settings)
        return read_for(
            schema,
            source,
            settings.label,
            labels,
            settings.as_recorded,
            settings.time,
            settings.task,
            settings.columns,
        )
    raw = read_data(
        source,
        label=settings.label,
        time=settings.time,
        task=settings.task or (TaskKind.CLASS if settings.classes else None),
        labels=labels,
        features=settings.features,
        ignore=settings.ignore,
        not_identifiers=settings.not_identifiers,
        columns=settings.columns,
    )
    refuse_missing_codes(raw, settings.as_recorded)
    refuse_copied_labels(raw)
    return raw


def _read_encoded(
    settings: DataSettings,
    source: Source,
    labels: Path | None,
    schema: Schema | None,
    choice: EncoderChoice,
) -> RawData:
    """The features of images or text, from the encoder that the schema pins if there is one."""
    from covey.client.encoders.reading import read_unencoded

    names, pin = label_names(source, settings.label), schema.encoder if schema else None
    if schema is None:
        task = settings.task or (TaskKind.CLASS if settings.classes else None)
        labelling, column = Labelling.of(task, names, settings.time), settings.text
    elif pin is None:
        raise InvalidConfig("model.encoder is set, but the federation was deployed without one")
    else:
        labelling = schema.labelling(settings.task, names, settings.time)
        column = settings.text or pin.column
    if settings.features or settings.columns:
        raise InvalidConfig(
            "an encoder reads one column, data.text: leave out data.features and [data.columns]"
        )
    # `ignore` names the pool's columns, which a site need not have.
    ignore = [
        one for one in settings.ignore if not pin or column_key(one) == column_key(column or "")
    ]
    unencoded = read_unencoded(source, labelling, labels, column, ignore)
    if unencoded.labels is None:  # Said now, since encoding may take hours.
        raise no_labels(unencoded.origin)
    raw = unencoded.encoded(choice.find(pin), choice.cache, pin)
    raw = in_one_spelling(raw, schema.classes if schema else ())
    if schema:
        schema.check(raw, settings.as_recorded)
    return raw


def _require_listed(schema: Schema, settings: DataSettings) -> None:
    """Refuse to use a column that this member's own list of features leaves out."""
    keys = set(map(column_key, settings.features or schema.features or ()))
    if unlisted := [name for name in schema.features or () if column_key(name) not in keys]:
        raise InvalidConfig(
            f"data.features leaves out {listed(unlisted)}, which the federation fixed as an input "
            "and would go on using"
        )


def _read(project: Project, source: Path, labels: Path | None, schema: Schema | None) -> RawData:
    labels = project.path(labels) if labels else None
    encoder = EncoderChoice.of(project)
    return read_source(project.config.data, project.path(source), labels, schema, encoder)


def _dataset_of(path: Path) -> Any:
    dataset = getattr(import_file(path), "dataset", None)
    if not callable(dataset):
        raise InvalidConfig(f"{path} needs dataset(), giving a torch Dataset")
    return dataset()
