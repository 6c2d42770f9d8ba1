from itertools import product

from covey.prover.bn254.field import R
from covey.prover.circuit.circuit import Axis, Run, Source
from covey.prover.proof.claims import Challenges


def test_a_shifted_axis_sums_as_its_places_do():
    challenges = Challenges([], beta=0, rho=5, cell_point=[7, 11, 13, 17, 19])
    for values, places, offset in product(range(1, 11), range(1, 11), range(12)):
        axis = Axis(Run(Source.ZERO_CHECK, 1, values), Run(Source.CELLS, 1, places), offset=offset)
        pairs = zip(challenges.axis_weights(axis), challenges.weights(axis.cells), strict=True)
        assert challenges.axis_sum(axis) == sum(left * right for left, right in pairs) % R
