"""Running an encoder: once for each different example, in batches, through the cache."""

import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.client.data.encoded import BEHAVIOUR_NUMBERS, EncoderPin
from covey.client.data.examples import check_size
from covey.client.encoders.cache import FeatureCache, open_cache
from covey.client.encoders.encoder import BatchEncoder, Encoder, EncoderError, Modality, blaming
from covey.client.encoders.inputs import EncoderInputs, trial_inputs

Features = NDArray[np.float32]

_BATCH_SIZE = 32
_SECONDS_BETWEEN_REPORTS = 10
_TOLERANCE = 0.02  # wide enough for a GPU's shorter floats

logger = logging.getLogger(__name__)


def features_of(
    encoder: Encoder, inputs: EncoderInputs, cache_folder: Path | None, pin: EncoderPin | None
) -> tuple[Features, tuple[float, ...]]:
    """A row of features for each input, and the encoder's behaviour, which must match the pin's."""
    if encoder.modality not in (None, inputs.modality):
        raise EncoderError(
            f"the encoder {encoder.name} takes {encoder.modality}, not {inputs.modality}"
        )
    if pin and pin.digest != encoder.digest:
        raise EncoderError(
            f"the encoder {encoder.name} has the hash {encoder.digest[:16]}, but the network was "
            f"made for {pin.name} with the hash {pin.digest[:16]}: the weights or the "
            "preprocessing differ. Get the organizer's copy"
        )
    with open_cache(cache_folder, encoder.digest) as cache:
        trial = cache.get(inputs.modality.encode())
        # A user's function is always tried, since its hash does not cover what it imports.
        if (
            trial is None
            or encoder.modality is None
            or (pin and not _agree(_behaviour(trial), pin.behaviour))
            or _absent(inputs, cache)
        ):
            trial = _fill(cache, encoder, inputs, pin)
        width = len(trial) // len(trial_inputs(inputs.modality))
        features = np.empty((len(inputs.keys), width), np.float32)
        for place, key in enumerate(inputs.keys):
            features[place] = cache.get(key)
    return features, _behaviour(trial)


def _absent(inputs: EncoderInputs, cache: FeatureCache) -> list[int]:
    """The place of each different input that the cache lacks."""
    different = {key: place for place, key in enumerate(inputs.keys)}
    places = [place for key, place in different.items() if cache.get(key) is None]
    return sorted(places, key=inputs.lengths.__getitem__) if inputs.lengths else places


def _fill(
    cache: FeatureCache, encoder: Encoder, inputs: EncoderInputs, pin: EncoderPin | None
) -> Features:
    """Encode what the cache lacks, and return the features of the trial inputs."""
    key = inputs.modality.encode()
    earlier = cache.get(key)
    # With nothing to compare with, a second loading shows weights that are drawn at random.
    first = _trial_alone(encoder, inputs.modality) if pin is None and earlier is None else None
    with _running(encoder) as encode:
        trial = encode(trial_inputs(inputs.modality))
        width, trial = trial.shape[1], trial.ravel()
        if first is not None and not _agree(trial, first):
            raise EncoderError(
                f"the encoder {encoder.name} gives other features each time that it is loaded: "
                "some of its weights are missing or random, or it changes its inputs at random"
            )
        if pin and not _agree(_behaviour(trial), pin.behaviour):
            raise EncoderError(
                f"the encoder {encoder.name} has the right hash, but gives other features here "
                "than it gave the organizer: install the organizer's versions of its libraries"
            )
        if earlier is None or not _agree(trial, earlier):
            cache.clear()
            cache.put([key], (earlier := trial)[None])
        check_size(len(inputs.keys) * width, f"the output of {encoder.name}")
        for places in _with_progress(_absent(inputs, cache), encoder.name):
            features = encode(map(inputs.open, places))
            if features.shape[1] != width:
                raise EncoderError(f"the encoder {encoder.name} gives rows of different lengths")
            cache.put([inputs.keys[place] for place in places], features)
    return earlier


def _trial_alone(encoder: Encoder, modality: Modality) -> Features:
    with _running(encoder) as encode:
        features: Features = encode(trial_inputs(modality))
    return features.ravel()


@contextmanager
def _running(encoder: Encoder) -> Iterator[BatchEncoder]:
    """The loaded encoder, held to giving one row of finite numbers for each input."""
    import torch

    def encode(inputs: Iterable[Any]) -> Features:
        count = 0

        def counted() -> Iterator[Any]:
            nonlocal count
            for count, value in enumerate(inputs, start=1):  # noqa: B007
                yield value

        with blaming(encoder.name, "failed"), torch.inference_mode():
            features = torch.as_tensor(loaded(counted())).float().cpu().numpy()
        if features.ndim != 2 or len(features) != count or not features.size:
            raise EncoderError(
                f"the encoder {encoder.name} must give one row for each input, but for {count} "
                f"inputs it gave the shape {features.shape}"
            )
        if not np.isfinite(features).all():
            raise EncoderError(f"the encoder {encoder.name} gave NaN or infinity")
        return features

    with encoder.load() as loaded:
        yield encode


def _with_progress(places: list[int], name: str) -> Iterator[list[int]]:
    """The places in batches, with a line in the log now and then."""
    if places:
        logger.info("Encoding %s new examples with %s.", f"{len(places):,}", name)
    started = reported = time.monotonic()
    for done in range(0, len(places), _BATCH_SIZE):
        if (now := time.monotonic()) - reported >= _SECONDS_BETWEEN_REPORTS and done:
            reported, left = now, (now - started) * (len(places) - done) / done
            counts = f"{done:,} of {len(places):,}"
            logger.info("Encoded %s; about %d:%02d is left.", counts, *divmod(left, 60))
        yield places[done : done + _BATCH_SIZE]


def _behaviour(trial: Features) -> tuple[float, ...]:
    """A few fixed mixtures of the trial features, which change if any part of them does."""
    places = np.arange(len(trial), dtype=np.float64)
    mixtures = np.cos(np.outer(np.arange(1, BEHAVIOUR_NUMBERS + 1), places**2))
    return tuple((mixtures @ trial).tolist())


def _agree(one: Iterable[float], other: Iterable[float]) -> bool:
    first, second = np.fromiter(one, np.float64), np.fromiter(other, np.float64)
    return first.shape == second.shape and bool(
        np.linalg.norm(first - second) <= _TOLERANCE * np.linalg.norm(second)
    )
