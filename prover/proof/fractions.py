"""The two sides of a lookup, which are sums of the fractions `key / (X + key)`."""

from itertools import accumulate

from covey.prover.bn254.field import (
    FR_ONE,
    ZERO,
    R,
    Vector,
    fr_add,
    fr_mul,
    kernel,
    load,
    store,
    to_vector,
)
from covey.prover.proof.vectors import zeros


def fractions_at(beta: int, keys: list[int]) -> Vector:
    """Each key's fraction at beta, with one inversion for all."""
    prefixes = list(accumulate(keys, lambda prefix, key: prefix * (beta + key) % R, initial=1))
    inverse, fractions = pow(prefixes.pop(), -1, R), []
    for key, prefix in zip(reversed(keys), reversed(prefixes), strict=True):
        fractions.append(key * inverse * prefix)
        inverse = inverse * (beta + key) % R
    return to_vector(reversed(fractions))


def numerator(counts: list[int], keys: list[int]) -> Vector:
    """The polynomial N with `sum(count * key / (X + key)) = N(X) / prod(X + key)`.

    The verifier evaluates it with one product a row, where the sum would take three.
    """
    coefficients = zeros(len(keys))
    residues = to_vector(count * key for count, key in zip(counts, keys, strict=True))
    _add_fractions(residues, to_vector(keys), coefficients, zeros(len(keys) + 1))
    return coefficients


@kernel
def _add_fractions(residues: Vector, keys: Vector, above: Vector, below: Vector) -> None:
    store(below, 0, FR_ONE)
    for row in range(len(keys)):
        residue, key = load(residues, row), load(keys, row)
        lower_above, lower_below = ZERO, ZERO
        for power in range(row + 1):
            old_above, old_below = load(above, power), load(below, power)
            shifted = fr_add(lower_above, fr_mul(old_above, key))
            store(above, power, fr_add(shifted, fr_mul(old_below, residue)))
            store(below, power, fr_add(lower_below, fr_mul(old_below, key)))
            lower_above, lower_below = old_above, old_below
        store(below, row + 1, lower_below)
