"""Finding which of a peer's neurons can be averaged with ours at all.

A network computes the same function with its neurons reordered or rescaled, so a proved score
says nothing of this. Every test here compares with the party's own neurons, and so needs no honest
majority, except `discounts`, which only ever lowers a weight.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from covey.coalition.merge.offers import Offer, Rows
from covey.coalition.merge.scales import lengths
from covey.prover.network.float_model import FloatModel

_COSINE_SLACK = 0.05
_LENGTH_RATIO = 3.0
_USUAL_DISTANCES = 1.5
_TINY = np.float32(1e-20)


@dataclass(frozen=True)
class Screening:
    """What screening found. `usable` marks rows; `distance` is their relative mean square."""

    usable: list[NDArray[np.bool_]]
    distance: float
    reason: str | None


class Screen:
    def __init__(self, own: FloatModel) -> None:
        self._lengths = [lengths(rows) + _TINY for rows in own.neurons]
        pairs = zip(own.neurons, self._lengths, strict=True)
        self._directions = [rows / ours[:, None] for rows, ours in pairs]

    def examine(self, offer: Offer) -> Screening:
        layers = [
            self._compare(layer, indices, rows)
            for layer, (indices, rows) in enumerate(zip(offer.indices, offer.rows, strict=True))
        ]
        usable = [in_place & in_scale for in_place, in_scale, _ in layers]
        in_place, in_scale, distances = map(np.concatenate, zip(*layers, strict=True))
        kept = in_place & in_scale
        reason = None
        if len(kept) == 0:
            reason = "it sent no usable neurons"
        elif 2 * kept.sum() <= len(kept):
            reordered = in_place.sum() < in_scale.sum()
            reason = f"most of its neurons are {'out of place' if reordered else 'out of scale'}"
        return Screening(usable, float(distances[kept].mean()) if kept.any() else 0.0, reason)

    def _compare(
        self, layer: int, indices: NDArray[np.int64], rows: Rows
    ) -> tuple[NDArray[np.bool_], NDArray[np.bool_], NDArray[np.floating]]:
        """Compare rows with ours. One is in place if it points most nearly along its namesake."""
        theirs = lengths(rows) + _TINY
        with np.errstate(over="ignore", invalid="ignore"):
            cosines = rows @ self._directions[layer].T / theirs[:, None]
            namesake = cosines[np.arange(len(rows)), indices]
            ratios = theirs / self._lengths[layer][indices]
            distances = ratios * (ratios - 2 * namesake) + 1
        in_place = (namesake > 0) & (namesake >= cosines.max(axis=1) - _COSINE_SLACK)
        return in_place, (ratios < _LENGTH_RATIO) & (ratios > 1 / _LENGTH_RATIO), distances


def discounts(screenings: Sequence[Screening]) -> list[float]:
    """Less weight for a peer that lies much further from us than the others do."""
    distances = [each.distance for each in screenings]
    usual = _USUAL_DISTANCES**2 * float(np.median(distances)) if distances else 0.0
    return [
        (usual / each.distance) ** 2 if each.distance > usual > 0 else 1.0 for each in screenings
    ]
