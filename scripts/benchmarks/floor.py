"""A proof's floor: the field products that its design cannot avoid, at their best price."""

from functools import cache

from covey.prover.bn254.addition import PRODUCTS_PER_ADDITION
from covey.prover.bn254.field import R
from covey.prover.bn254.msm import addition_count
from covey.prover.bn254.threads import CORES
from scripts.bench_kernels import lane_product_seconds

_FULL_COMMITMENTS = 2
_SUMCHECK_PRODUCTS = 2  # for each cell: one in a round's sum, and one to fold it


@cache
def _product_seconds() -> float:
    return lane_product_seconds() / CORES


def floor_seconds(cells: int, column_power: int, proofs: int = 1) -> float:
    """One point addition and a sumcheck for each cell, and the openings' full commitments."""
    size, bits = 1 << column_power, R.bit_length()
    opening = _FULL_COMMITMENTS * addition_count(size, bits)
    additions = cells + proofs * opening
    return _product_seconds() * (additions * PRODUCTS_PER_ADDITION + cells * _SUMCHECK_PRODUCTS)
