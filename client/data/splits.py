"""Dealing one data set out to simulated parties, evenly or as unevenly as real sites differ."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.client.data.examples import DataError, Indices

_FEWEST_EXAMPLES = 8
_LARGEST_PARAMETER = 10**9  # Far above it, the draws overflow.

Shares = NDArray[np.float64]
Rule = Callable[[int, int, float, np.random.Generator], Shares]


def split_indices(
    labels: NDArray[Any], parties: int, split: str, rng: np.random.Generator
) -> list[Indices]:
    """Each party's examples. Every example goes to one party, and no party is left without."""
    rule, parameter = parse_split(split)
    if not 1 <= parties <= len(labels):
        raise DataError(f"{len(labels)} examples cannot be split among {parties} parties")
    order = rng.permutation(len(labels))
    if rule is None:
        return list(np.array_split(order, parties))
    _, classes = np.unique(labels[order], return_inverse=True)
    owners = np.empty(len(labels), np.int64)
    for number, shares in enumerate(rule(int(classes.max()) + 1, parties, parameter, rng)):
        members = np.flatnonzero(classes == number)
        ends = np.cumsum(shares) / shares.sum() * len(members)
        owners[members] = np.searchsorted(ends, np.arange(len(members)) + 0.5)
    _top_up(owners, parties)
    return [order[owners == party] for party in range(parties)]


def parse_split(split: str) -> tuple[Rule | None, float]:
    kind, _, text = split.lower().partition(":")
    if split.lower() == "iid":
        return None, 0
    try:
        rule, parameter = _RULES[kind], float(text)
    except (KeyError, ValueError):
        raise DataError(
            f"unknown split {split!r}; use iid, dirichlet:ALPHA, classes:COUNT or unequal:SIGMA"
        ) from None
    if not 0 < parameter <= _LARGEST_PARAMETER or (
        kind == "classes" and not parameter.is_integer()
    ):
        kind_of_number = "whole number" if kind == "classes" else "number"
        raise DataError(
            f"the split {split!r} needs a positive {kind_of_number} up to {_LARGEST_PARAMETER:,}"
        )
    return rule, parameter


def _dirichlet(classes: int, parties: int, alpha: float, rng: np.random.Generator) -> Shares:
    return rng.dirichlet(np.full(parties, alpha), size=classes)


def _classes(classes: int, parties: int, count: float, rng: np.random.Generator) -> Shares:
    if count > classes or count * parties < classes:
        raise DataError(f"{parties} parties of {count:g} classes each do not fit {classes} classes")
    turns = np.arange(parties * int(count))
    shares = np.zeros((classes, parties))
    shares[rng.permutation(classes)[turns % classes], turns // int(count)] = 1
    return shares


def _unequal(classes: int, parties: int, sigma: float, rng: np.random.Generator) -> Shares:
    exponents = sigma * rng.standard_normal(parties)
    return np.tile(np.exp(exponents - exponents.max()), (classes, 1))


def _top_up(owners: Indices, parties: int) -> None:
    """Move examples from the largest parties to any that drew next to nothing."""
    sizes = np.bincount(owners, minlength=parties)
    fewest = min(_FEWEST_EXAMPLES, len(owners) // parties)
    while sizes.min() < fewest:
        poorest, richest = sizes.argmin(), sizes.argmax()
        count = min(fewest - sizes[poorest], sizes[richest] - fewest)
        owners[np.flatnonzero(owners == richest)[:count]] = poorest
        sizes[poorest] += count
        sizes[richest] -= count


_RULES: dict[str, Rule] = {"dirichlet": _dirichlet, "classes": _classes, "unequal": _unequal}
