"""Texts that change when the files behind a simulation do, so that nothing stale is reused."""

from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

from covey.client.data.idx import is_idx
from covey.client.project.encoder_choice import EncoderChoice
from covey.client.simulation.settings import Simulation


def simulation_stamp(settings: Simulation) -> str:
    """A text that changes with Covey's version, the data, the initial weights or the model."""
    sources = settings.sites or (settings.data, settings.labels)
    others = (settings.test, settings.pool, settings.pool_labels, settings.initial_weights)
    code = str(settings.model_code) if settings.model_code else None
    encoder = EncoderChoice(settings.encoder).path if settings.encoder else None
    return version("covey") + data_stamp(*sources, *others, code, encoder)


def data_stamp(*sources: str | None) -> str:
    paths = (path for source in sources if source for path in _files_behind(Path(source)))
    files = {str(path): path.stat() for path in paths if path.is_file()}
    return repr(sorted((name, found.st_size, found.st_mtime_ns) for name, found in files.items()))


def _files_behind(source: Path) -> Iterable[Path]:
    """The files that a source depends on: images, IDX labels beside it, or code's neighbours."""
    if source.suffix == ".py":
        return [*source.parent.glob("*.py"), *source.parent.glob("*/*.py")]
    if is_idx(source) and source.exists():
        return filter(is_idx, source.parent.iterdir())
    return [source, *source.rglob("*")]
