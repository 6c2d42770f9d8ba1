"""Which examples go where in a simulation: to each party, to the test batches, or to measuring."""

import logging
import math
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from covey.client.base.settings import InvalidConfig
from covey.client.data.dealing import deal, joined, set_aside
from covey.client.data.dictionary import entries_for
from covey.client.data.examples import ColumnKind, DataError, Examples, RawData
from covey.client.data.idx import idx_images
from covey.client.data.labels import Labelling
from covey.client.data.measurements import require_same_units
from covey.client.data.names import class_name, column_key, in_natural_order
from covey.client.data.samples import SAMPLES
from covey.client.data.schema import Schema, fit_inputs, fit_schema
from covey.client.data.sources import is_table
from covey.client.data.stand_in import agreed_kind
from covey.client.data.target import fit_target
from covey.client.exchange.pool import Pool
from covey.client.exchange.terms import EXTRA_BATCHES
from covey.client.project.config import DataSettings
from covey.client.project.data import read_source
from covey.client.project.encoder_choice import EncoderChoice
from covey.client.project.exchange_settings import SMALLEST_BATCH, USUAL_BATCH
from covey.client.simulation.settings import Simulation
from covey.client.simulation.stamp import data_stamp
from covey.prover.tallies.task import TaskKind

_HELD_OUT_SHARE, _LARGEST_POOL_SHARE = 0.2, 0.4
_USUAL_SHARE_OF_SITES, _LARGEST_SHARE_OF_SITES = 0.2, 0.6
_POOL_GROWTH = 1.1
_SCALING_EXAMPLES = 2048

logger = logging.getLogger(__name__)


class SimulationData(NamedTuple):
    """A simulation's examples. `pool` has the rounds' batches in order; a relay scales by it."""

    schema: Schema
    shares: list[Examples]
    pool: Examples
    held_out: Examples


def simulation_data(settings: Simulation) -> SimulationData:
    if settings.sites or settings.test or settings.pool:
        return _from_several_files(settings)
    training, pool, held_out = _three_ways(settings)
    classes = settings.classes or _classes_in([training, pool, held_out])
    schema = fit_schema(pool, classes, settings.columns)
    shares = [*map(schema.apply, _dealt(settings, training))]
    return SimulationData(schema, shares, schema.apply(pool), schema.apply(held_out))


def _from_several_files(settings: Simulation) -> SimulationData:
    """Read separate files. The pool fixes the schema, and sites give up what no file gives."""
    paths = settings.sites or (settings.data,)
    if settings.test and settings.test in (*paths, settings.pool):
        logger.warning("The federation sees %s, so results on it flatter.", settings.test)
    if settings.pool:
        pool = _read(settings, settings.pool, settings.pool_labels)
        schema = fit_schema(pool, settings.classes, settings.columns)
        sites = [_read(settings, path, settings.labels, schema) for path in paths]
    else:
        schema, sites = _read_alike(settings, paths)
    test = _read(settings, settings.test, None, schema) if settings.test else None
    classes = settings.classes or _classes_in([*sites, test] if test else sites)
    if test is None and settings.pool and settings.protocol == "relay":
        test = pool
    elif test is None:
        test, sites = _given_up(settings, "measuring", sites, _HELD_OUT_SHARE)
        logger.info("Set aside %d examples for measuring, not for training.", len(test))
    if settings.protocol == "exchange" and not settings.pool:
        schema, batches, sites = _pool_from(settings, sites, classes)
    elif settings.protocol == "exchange":
        batches = _drawn_as_the_organizer_does(settings, schema, schema.apply(pool))
    else:
        if not settings.pool:
            schema = fit_schema(pool := joined(sites), classes, settings.columns)
        batches = schema.apply(pool)
    if not settings.pool:
        for site in sites:
            schema.check(site, settings.as_recorded)
    shares = sites if settings.sites else _dealt(settings, sites[0])
    # Shuffled, since the rounds before the last are measured on its first examples.
    held_out = schema.apply(test).take(settings.rng("tests").permutation(len(test)))
    return SimulationData(schema, [*map(schema.apply, shares)], batches, held_out)


def _read_alike(settings: Simulation, paths: Sequence[str]) -> tuple[Schema, list[RawData]]:
    """The sites with the same columns or shape, and a schema that serves to read more like them."""
    sites = [_read(settings, paths[0], settings.labels)]
    if sites[0].features and all(is_table(Path(path)) for path in paths):
        sites = _tables_alike(settings, paths, sites[0])
    known = joined(sites) if len(sites) > 1 else sites[0]
    names = ("any", "other") if known.kind is TaskKind.CLASS else None
    schema = fit_inputs(known, fit_target(known, names), settings.columns)
    used = [at for at, name in enumerate(known.features or ()) if name in (schema.features or ())]
    others = [_read(settings, path, None, schema) for path in paths[len(sites) :]]
    return schema, [*(site.select(used) for site in sites), *others]


def _tables_alike(settings: Simulation, paths: Sequence[str], first: RawData) -> list[RawData]:
    """Each table with the first one's columns. A small site alone may not show a column's kind."""
    names = list(first.features or ())
    alike = settings.model_copy(update={"features": first.features, "ignore": ()})
    sites = [first, *(_read(alike, path) for path in paths[1:])]
    kinds = [
        agreed_kind(name, {site.origin: site.contents[place].kind for site in sites})
        for place, name in enumerate(names)
    ]
    columns = {
        name: said.model_copy(update={"kind": kind})
        for name, said, kind in zip(names, entries_for(names, settings.columns), kinds, strict=True)
    }
    alike = alike.model_copy(update={"columns": columns})
    sites = [
        site if [content.kind for content in site.contents] == kinds else _read(alike, path)
        for path, site in zip(paths, sites, strict=True)
    ]
    cleared = set(map(column_key, settings.as_recorded))
    for place, name in enumerate(names):
        if kinds[place] is ColumnKind.NUMBER and column_key(name) not in cleared:
            require_same_units(name, {site.origin: site.values[:, place] for site in sites})
    return sites


def _given_up(
    settings: Simulation, purpose: str, sites: Sequence[RawData], share: float
) -> tuple[RawData, list[RawData]]:
    """That share of each stratum of each site, all together, and what each site keeps."""
    rng, given, kept = settings.rng(purpose), [], []
    for site in sites:
        order = rng.permutation(len(site))
        order = order[np.argsort(site.strata()[order], kind="stable")]
        count = math.ceil(share * len(site))
        if count >= len(site):
            raise DataError(f"{site.origin} has too few examples to give some up for {purpose}")
        places = (np.arange(count) * len(site) + rng.integers(len(site))) // count
        given.append(site.take(order[places]))
        kept.append(site.take(np.sort(np.delete(order, places))))
    return joined(given), kept


def _pool_from(
    settings: Simulation, sites: Sequence[RawData], classes: Sequence[str] | None
) -> tuple[Schema, Examples, list[RawData]]:
    """The schema and batches of a pool that the sites give up, and what they keep.

    They give more for as long as the pool is refused, as it is with too few of a rare outcome.
    """
    share = _pool_share(settings, sum(map(len, sites)))
    while True:
        pool, kept = _given_up(settings, "the pool", sites, share)
        try:
            schema = fit_schema(pool, classes, settings.columns)
            batches = _drawn_as_the_organizer_does(settings, schema, schema.apply(pool))
        except (InvalidConfig, DataError):
            if (share := share * _POOL_GROWTH) <= _LARGEST_SHARE_OF_SITES:
                continue
            raise
        logger.info("Set aside %d examples for the pool, not for training.", len(pool))
        return schema, batches, kept


def _pool_share(settings: Simulation, examples: int) -> float:
    """The share of the sites for the pool: a batch a round, and one to spare for duplicates."""
    batches = settings.rounds + 2
    size = _batch_size(settings, int(_USUAL_SHARE_OF_SITES * examples) // batches)
    if size * (batches - 1) > _LARGEST_SHARE_OF_SITES * examples:
        raise DataError(
            f"{settings.rounds} rounds and the closing one need {size * (batches - 1)} test "
            f"examples, too many to take from the {examples} that the parties have: "
            "give --pool, or simulate fewer rounds"
        )
    return size * batches / examples


def _drawn_as_the_organizer_does(settings: Simulation, schema: Schema, pool: Examples) -> Examples:
    encoding, rng = schema.centred_encoding(), settings.rng("batches")
    # No simulated round is void, so only a pool that a real federation would use needs the spare.
    planned = settings.rounds + (EXTRA_BATCHES if settings.pool else 1)
    unused = Pool(pool, encoding, schema, settings.exchange.metric(schema.task), planned)
    size, batches = unused.batch_size(settings.exchange.test_inputs), []
    for number in range(settings.rounds + 1):
        batches.append(unused.draw(size, planned - number, rng))
        unused.spend(batches[-1][0])
    inputs, labels = map(np.concatenate, zip(*batches, strict=True))
    return Examples(encoding.decode(inputs).reshape(-1, *schema.shape), labels, pool.kind)


def _classes_in(parts: Sequence[RawData]) -> list[str] | None:
    if parts[0].kind is not TaskKind.CLASS:
        return None
    labels = np.concatenate([np.unique(part.required_labels()) for part in parts])
    return in_natural_order(set(map(class_name, labels)))


def _dealt(settings: Simulation, training: RawData) -> list[RawData]:
    kept = settings.rng("examples").permutation(len(training))[: settings.examples]
    return deal(training.take(kept), settings.parties, settings.split, settings.rng("split"))


def _three_ways(settings: Simulation) -> Sequence[RawData]:
    """Training examples, the test pool and the held-out examples, which share none.

    A relay has no pool, and gets in its place a sample of the training examples to scale by.
    """
    training, test = _read(settings, settings.data, settings.labels), None
    if Path(settings.data).is_dir() and all(files := idx_images(Path(settings.data))):
        test = _read(settings, str(files[1]))
    rng, count = settings.rng("tests"), len(training)
    if test is None:
        held = max(1, round(_HELD_OUT_SHARE * count))
        if settings.protocol == "exchange":
            size = _pool_size(settings, int(_LARGEST_POOL_SHARE * count))
            return set_aside(training, [held, size], rng)[::-1]
        test, training = set_aside(training, [held], rng)
    if settings.protocol == "relay":
        sample = rng.permutation(len(training))[:_SCALING_EXAMPLES]
        return training, training.take(sample), test.take(rng.permutation(len(test)))
    # By stratum, since a test file may be sorted by its labels.
    labels = test.strata()
    halves = [np.array_split(np.flatnonzero(labels == name), 2) for name in np.unique(labels)]
    first, second = (rng.permutation(np.concatenate(half)) for half in zip(*halves, strict=True))
    return training, test.take(first[: _pool_size(settings, len(first))]), test.take(second)


def _pool_size(settings: Simulation, available: int) -> int:
    batches = settings.rounds + 1
    size = _batch_size(settings, available // batches)
    if size * batches > available:
        raise DataError(
            f"{settings.rounds} rounds and the closing one need {size * batches} test examples, "
            f"but {settings.data} can spare {available}; simulate fewer rounds"
        )
    return size * batches


def _batch_size(settings: Simulation, affordable: int) -> int:
    return settings.exchange.test_inputs or max(SMALLEST_BATCH, min(USUAL_BATCH, affordable))


def _read(
    settings: Simulation, source: str, labels: str | None = None, schema: Schema | None = None
) -> RawData:
    table = DataSettings(**settings.model_dump(include=set(DataSettings.model_fields)))
    encoder = settings.encoder_choice()
    stamp = data_stamp(source, labels, encoder.path if encoder else None)
    return _read_once(table, source, labels, schema, encoder, stamp)


@lru_cache(maxsize=2)
def _read_once(
    table: DataSettings,
    source: str,
    labels: str | None,
    schema: Schema | None,
    encoder: EncoderChoice | None,
    _stamp: str,
) -> RawData:
    """Read a source. A sweep's runs share one reading of its training and test files."""
    path = Path(source)
    is_sample = source in SAMPLES and not path.exists()
    labelled = Path(labels) if labels else None
    raw = SAMPLES[source]() if is_sample else read_source(table, path, labelled, schema, encoder)
    if is_sample and Labelling.of(table.task, None, table.time).kind not in (None, raw.kind):
        raise DataError(f"{raw.origin} is for the task {raw.kind}")
    if not schema and (is_sample or not is_table(path)) and (table.label or table.features):
        raise DataError(f"`label` and `features` name columns of a table, and {source} is none")
    if is_sample and encoder:
        from covey.client.encoders.reading import Unencoded

        pin = schema.encoder if schema else None
        return Unencoded.of_pixels(raw).encoded(encoder.find(pin), encoder.cache, pin)
    return raw
