"""Prints each kernel's distance from its floor: its field products at the cost of one.

    python -m scripts.bench_kernels [--power 15]

Times are the least CPU time of several runs, on one thread. Only the last column uses all cores.
"""

import time
from collections.abc import Callable

import click
import numpy as np
from rich.console import Console
from rich.table import Table

from covey.prover.bn254 import vectors
from covey.prover.bn254.addition import BATCH, PRODUCTS_PER_ADDITION, Batch, add_pairs, new_batch
from covey.prover.bn254.coded import add_weighed_rows
from covey.prover.bn254.curve import GENERATOR
from covey.prover.bn254.digits import window_count
from covey.prover.bn254.field import (
    R,
    Vector,
    fr_mul,
    kernel,
    load,
    random_scalar,
    random_vector,
    store,
)
from covey.prover.bn254.msm import addition_count
from covey.prover.bn254.pairing import G2_GENERATOR, pairing_check
from covey.prover.bn254.point_lanes import gather, keep, multiply
from covey.prover.bn254.points import Points
from covey.prover.bn254.product_sum import ProductSum, folded
from covey.prover.bn254.scaling import WINDOW_BITS, scale_each
from covey.prover.bn254.threads import CORES, one_thread
from covey.prover.kzg.check import check_powers
from covey.prover.kzg.commit import BYTES, bucket_sums, commit, commit_coded
from covey.prover.kzg.srs import Srs

_PRODUCTS_PER_PAIR = 4 * 2 + 2  # four sums of three factors, the first of them weighted
_REPEATS = 100
_LANE_STEPS = 10_000


@kernel
def _products(left: Vector, right: Vector) -> None:
    for _ in range(_REPEATS):
        for index in range(len(left)):
            store(left, index, fr_mul(load(left, index), load(right, index)))


@kernel
def _lane_products(points: Points, batch: Batch) -> None:
    """Three independent chains of eight lanes keep the multipliers busy."""
    for slot in range(4):
        keep(batch.scratch, slot, gather(points[8 * slot :], batch.first_rows, 0)[0])
    for _ in range(_LANE_STEPS):
        for slot in range(3):
            multiply(batch.scratch, slot, slot, 3)


@kernel
def _additions(points: Points, batch: Batch) -> None:
    for _ in range(_REPEATS):
        add_pairs(points, batch, len(batch.left))


def _least(job: Callable[[], object], clock: Callable[[], float] = time.thread_time) -> float:
    """The first run compiles; then at least three, and more for up to half a second."""
    job()
    times: list[float] = []
    while len(times) < 3 or sum(times) < 0.5:
        start = clock()
        job()
        times.append(clock() - start)
    return min(times)


def _alone(job: Callable[[], object]) -> float:
    with one_thread():
        return _least(job)


def lane_product_seconds() -> float:
    """The best price of one field product on one core."""
    powers, batch = Srs.generate(11).powers, new_batch()
    return _least(lambda: _lane_products(powers, batch)) / (3 * 8 * _LANE_STEPS)


def _curve_workloads(srs: Srs) -> list[tuple[str, Callable[[], object], int | None]]:
    """Each with its count of point additions."""
    size, bits = srs.size, R.bit_length()
    scalars, codes = random_vector(size), np.random.default_rng(0).integers(0, 256, size, np.uint8)
    buckets, batch, pairs = bucket_sums(srs, codes), new_batch(), srs.powers[: 2 * BATCH].copy()
    batch.left[:], batch.right[:] = np.arange(2 * BATCH).reshape(2, BATCH)
    per_scaling = window_count(WINDOW_BITS) * (WINDOW_BITS + 1) + (1 << (WINDOW_BITS - 1))
    return [
        (f"{_REPEATS} batches of additions", lambda: _additions(pairs, batch), _REPEATS * BATCH),
        (
            "commit",
            lambda: commit(srs, scalars),
            addition_count(size, bits),
        ),
        ("bucket_sums", lambda: bucket_sums(srs, codes), int(np.count_nonzero(codes)) - 255),
        (
            "commit_coded",
            lambda: commit_coded([(buckets, scalars[:256])], 1),
            addition_count(256, bits),
        ),
        (
            "scale_each (a ceremony step)",
            lambda: scale_each(srs.powers, scalars),
            size * per_scaling,
        ),
        ("check_powers", lambda: check_powers(srs), None),
        (
            "pairing_check of two pairs",
            lambda: pairing_check([(GENERATOR, G2_GENERATOR)] * 2),
            None,
        ),
    ]


def _workloads(srs: Srs) -> list[tuple[str, Callable[[], object], int | None]]:
    """Each with its count of field products."""
    size, scalars, ratio = srs.size, random_vector(srs.size), random_scalar()
    codes = np.random.default_rng(0).integers(0, 256, (size // 256, 256), np.uint8)
    sums = vectors.zeros(len(codes))

    def first_round() -> object:
        return ProductSum([scalars], [0, 0, 0], [1, 2, 3], ratio).polynomial()

    return [
        *(
            (name, job, additions and additions * PRODUCTS_PER_ADDITION)
            for name, job, additions in _curve_workloads(srs)
        ),
        ("a sumcheck's first cubic round", first_round, size // 2 * _PRODUCTS_PER_PAIR),
        ("folding a table", lambda: folded(scalars, ratio), size // 2),
        (
            "weighing bytes",
            lambda: add_weighed_rows(sums, codes, BYTES, scalars[:256]),
            size,
        ),
        ("value_at", lambda: vectors.value_at(scalars, ratio), size),
        ("division", lambda: vectors.divide(scalars, ratio), size),
    ]


@click.command()
@click.option("--power", type=click.IntRange(11, 20), default=15, help="Use 2^POWER points.")
def main(power: int) -> None:
    srs, left, right = Srs.generate(power), random_vector(1024), random_vector(1024)
    product = _least(lambda: _products(left, right)) / (_REPEATS * len(left))
    lane = lane_product_seconds()
    report = Table(
        "kernel",
        "products",
        "floor, ms",
        "one core, ms",
        "over floor",
        f"{CORES} cores, ms",
        title=f"2^{power} points; a product is {product * 1e9:.1f} ns, in lanes {lane * 1e9:.1f}",
    )
    for name, job, products in _workloads(srs):
        alone, together = _alone(job), _least(job, time.perf_counter)
        count = floor = distance = ""
        if products is not None:
            count, floor = f"{products:,}", f"{products * lane * 1e3:.2f}"
            distance = f"{alone / (products * lane):.1f}x"
        report.add_row(name, count, floor, f"{alone * 1e3:.2f}", distance, f"{together * 1e3:.2f}")
    Console().print(report)


if __name__ == "__main__":
    main()
