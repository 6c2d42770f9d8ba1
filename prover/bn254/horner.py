"""The one step of a multiplication that cannot be batched: a chain of doublings.

It runs in Jacobian coordinates, where (x, y, z) is (x / z^2, y / z^3) and z = 0 is infinity.
"""

from covey.prover.bn254.curve import Point
from covey.prover.bn254.field import FQ_ONE, ZERO, Element, fq_add, fq_mul, fq_sub, is_zero, kernel
from covey.prover.bn254.inversion import fq_invert
from covey.prover.bn254.points import (
    Points,
    empty_points,
    for_kernels,
    load_point,
    store_point,
    to_points,
)
from covey.prover.jit import subroutine

Jacobian = tuple[Element, Element, Element]


def sum_of_doublings(terms: Points) -> Point:
    """The sum of 2^j * terms[j]."""
    result = empty_points(1)
    _horner(for_kernels(terms), result)
    return to_points(result)[0]


@kernel
def _horner(terms: Points, result: Points) -> None:
    total = ZERO, ZERO, ZERO
    for index in range(len(terms) - 1, -1, -1):
        x, y = load_point(terms, index)
        total = _add_affine(_double(total), x, y)
    x, y, z = total
    inverse = fq_invert(z)
    squared = _times(inverse, inverse)
    store_point(result, 0, (_times(x, squared), _times(y, _times(squared, inverse))))


@subroutine
def _times(left: Element, right: Element) -> Element:
    """One copy of the product's code serves the whole file, which keeps compilation short."""
    return fq_mul(left, right)


@subroutine
def _double(point: Jacobian) -> Jacobian:
    x, y, z = point
    xx, twice_y = _times(x, x), fq_add(y, y)
    slope, twice_yy = fq_add(fq_add(xx, xx), xx), _times(twice_y, y)
    four_yy = fq_add(twice_yy, twice_yy)
    scaled_x = _times(x, four_yy)
    new_x = fq_sub(_times(slope, slope), fq_add(scaled_x, scaled_x))
    new_y = fq_sub(_times(slope, fq_sub(scaled_x, new_x)), _times(twice_yy, four_yy))
    return new_x, new_y, _times(twice_y, z)


@subroutine
def _add_affine(point: Jacobian, other_x: Element, other_y: Element) -> Jacobian:
    x, y, z = point
    if is_zero(other_y):
        return point
    if is_zero(z):
        return other_x, other_y, FQ_ONE
    zz = _times(z, z)
    run, rise = fq_sub(_times(other_x, zz), x), fq_sub(_times(other_y, _times(zz, z)), y)
    if is_zero(run) and is_zero(rise):
        return _double(point)
    # Opposite points need no case of their own: their run of zero makes z zero.
    run_squared = _times(run, run)
    run_cubed, scaled_x = _times(run, run_squared), _times(x, run_squared)
    new_x = fq_sub(fq_sub(_times(rise, rise), run_cubed), fq_add(scaled_x, scaled_x))
    new_y = fq_sub(_times(rise, fq_sub(scaled_x, new_x)), _times(y, run_cubed))
    return new_x, new_y, _times(z, run)
