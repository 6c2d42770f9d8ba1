"""The two sides of a lookup, which are sums of the fractions `key / (X + key)`."""

from itertools import accumulate

from covey.prover.bn254.field import FR_ONE, R, Vector, kernel, load, store, to_vector
from covey.prover.bn254.lanes import broadcast
from covey.prover.bn254.limbs import LANES
from covey.prover.bn254.scalar_lanes import load_lanes, plus, store_lanes, times
from covey.prover.bn254.vectors import zeros


def fractions_at(beta: int, keys: list[int]) -> Vector:
    """Each key's fraction at beta."""
    return quotients(keys, [beta + key for key in keys])


def quotients(numerators: list[int], denominators: list[int]) -> Vector:
    """Each numerator over its denominator, with one inversion for all."""
    prefixes = list(accumulate(denominators, lambda prefix, below: prefix * below % R, initial=1))
    inverse, found = pow(prefixes.pop(), -1, R), []
    for at in reversed(range(len(prefixes))):
        found.append(numerators[at] * inverse * prefixes[at])
        inverse = inverse * denominators[at] % R
    return to_vector(reversed(found))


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
        residue, key = broadcast(load(residues, row)), broadcast(load(keys, row))
        # From the top down, so that each coefficient's lower neighbour is still the old one.
        for power in range((row + 1) // LANES * LANES, -1, -LANES):
            old_above, old_below = load_lanes(above, power, 1), load_lanes(below, power, 1)
            shifted = plus(load_lanes(above, power - 1, 1), times(old_above, key))
            store_lanes(above, power, 1, plus(shifted, times(old_below, residue)))
            store_lanes(
                below, power, 1, plus(load_lanes(below, power - 1, 1), times(old_below, key))
            )
