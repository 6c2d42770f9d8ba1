"""py_ecc's arithmetic on this package's points."""

import json

from py_ecc import optimized_bn128 as bn

from covey.prover.bn254.curve import GENERATOR, INFINITY


def to_reference(point):
    return bn.Z1 if point == INFINITY else (bn.FQ(point[0]), bn.FQ(point[1]), bn.FQ.one())


def from_reference(point):
    return INFINITY if bn.is_inf(point) else tuple(c.n for c in bn.normalize(point))


def times(scalar, point=GENERATOR):
    return from_reference(bn.multiply(to_reference(point), scalar % bn.curve_order))


def g2_times(scalar):
    x, y = bn.normalize(bn.multiply(bn.G2, scalar))
    return b"".join(int(c).to_bytes(32) for c in (*x.coeffs[::-1], *y.coeffs[::-1]))


def read_vectors(shared_data, name):
    return json.loads((shared_data / "vectors" / f"{name}.json").read_text())
