// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {CELLS, Challenges, PRODUCTS} from "./Challenges.sol";
import {Circuit, LINEAR_DEGREE, POINT_BYTES, PRODUCT_DEGREE, paddedCount} from "./Circuit.sol";
import {evaluate, inverse, minus, plus, set, times} from "./Field.sol";
import {Sum, Sums} from "./Sum.sol";
import {Transcript} from "./Transcript.sol";

/// @dev The prover's messages in the opening and the challenges between them, in their order.
/// Points are calldata offsets.
struct Opening {
    uint256 cross;
    uint256 z;
    uint256 zInverse;
    uint256 columnsZ;
    uint256 columnsInverse;
    uint256 padsZ;
    uint256 padsInverse;
    uint256 crossZ;
    uint256 gamma;
    uint256 blinder;
    uint256 quotients;
    uint256 mix;
}

using Openings for Opening global;

/// @title One KZG opening of `scale * <columns, eq(point)> + <pads, pad weights> = claim`
/// @author The Covey authors
/// @notice The twin of prover/proof/opening.py, which gives the identity that is checked.
/// @dev Every unchecked sum here is of offsets and counts, which are far below 2^64.
library Openings {
    uint256 internal constant LENGTH = 3 * POINT_BYTES + 6 * 32;

    // The base of blinders, hashed to the curve (prover/kzg/commit.py).
    uint256 private constant _BLINDING_X =
        862958240735808408406734785149393057422156398869001641098725728223116867040;
    uint256 private constant _BLINDING_Y =
        16036604260462629299246542781096242483569676828164084096314492482579814557171;
    uint256 private constant _SPARE_PADS_BEFORE = 1;

    function readFrom(Transcript memory transcript) internal view returns (Opening memory self) {
        self.cross = transcript.readPoints(1);
        self.z = transcript.challenge();
        self.zInverse = inverse(self.z);
        self.columnsZ = transcript.readScalar();
        self.columnsInverse = transcript.readScalar();
        self.padsZ = transcript.readScalar();
        self.padsInverse = transcript.readScalar();
        self.crossZ = transcript.readScalar();
        self.gamma = transcript.challenge();
        self.blinder = transcript.readScalar();
        self.quotients = transcript.readPoints(2);
        self.mix = transcript.challenge();
    }

    /// @dev S(1/z), as the identity gives it.
    function crossInverse(
        Opening memory self,
        Circuit memory circuit,
        Challenges memory challenges,
        uint256 scale,
        uint256 claim
    ) internal pure returns (uint256) {
        uint256 products = times(self.columnsZ, _columnsAt(circuit, challenges, self.zInverse));
        products = plus(
            products,
            times(self.columnsInverse, _columnsAt(circuit, challenges, self.z))
        );
        products = times(products, scale);
        uint256[] memory pads = _padWeights(circuit, challenges);
        products = plus(products, times(self.padsZ, evaluate(pads, self.zInverse)));
        products = plus(products, times(self.padsInverse, evaluate(pads, self.z)));
        return
            times(minus(minus(products, plus(claim, claim)), times(self.z, self.crossZ)), self.z);
    }

    /// @dev `left` holds the combined columns, already times `1 + mix`.
    function holds(
        Opening memory self,
        Sum memory left,
        uint256 pads,
        uint256 crossAtInverse,
        uint256 tauG2
    ) internal view returns (bool) {
        uint256 both = plus(1, self.mix);
        uint256 gamma = self.gamma;
        uint256 atZ = plus(
            self.columnsZ,
            times(gamma, plus(self.padsZ, times(gamma, self.crossZ)))
        );
        uint256 atInverse = plus(self.padsInverse, times(gamma, crossAtInverse));
        atInverse = plus(self.columnsInverse, times(gamma, atInverse));

        left.add(pads, times(both, gamma));
        left.add(self.cross, times(times(both, gamma), gamma));
        left.addPoint(_BLINDING_X, _BLINDING_Y, minus(0, times(both, self.blinder)));
        left.addPoint(1, 2, minus(0, plus(atZ, times(self.mix, atInverse))));
        left.add(self.quotients, self.z);
        left.add(self.quotients + POINT_BYTES, times(self.mix, self.zInverse));
        Sum memory right = Sums.from(self.quotients);
        right.add(self.quotients + POINT_BYTES, self.mix);
        return left.isTauTimes(right, tauG2);
    }

    /// @dev The weights of a column's rows, read as the coefficients of a polynomial.
    function _columnsAt(
        Circuit memory circuit,
        Challenges memory challenges,
        uint256 z
    ) private pure returns (uint256 value) {
        unchecked {
            value = 1;
            for (uint256 bit = 0; bit < circuit.columnPower; ++bit) {
                value = times(value, 1 + times(minus(z, 1), challenges.coordinate(CELLS + bit)));
                z = times(z, z);
            }
        }
    }

    /// @dev How much of each pad is in the last claim, worked out from the last pad to the first.
    function _padWeights(
        Circuit memory circuit,
        Challenges memory challenges
    ) private pure returns (uint256[] memory weights) {
        unchecked {
            weights = new uint256[](_SPARE_PADS_BEFORE + paddedCount(circuit));
            uint256 place = weights.length;
            uint256 later = 1; // the product of the later rounds' challenges
            for (uint256 round = circuit.addressBits; round > 0; --round) {
                place -= LINEAR_DEGREE;
                later = _weighRound(
                    weights,
                    place,
                    LINEAR_DEGREE,
                    later,
                    challenges.coordinate(CELLS + round - 1)
                );
            }
            uint256 onLinearTerms = later;
            later = times(later, challenges.claimWeight);

            place -= circuit.factorCount;
            uint256 onMask = times(later, challenges.masking);
            for (uint256 factor = 0; factor < circuit.factorCount; ++factor) {
                onMask = times(onMask, challenges.claimWeight);
                set(weights, place + factor, onMask);
            }
            for (uint256 round = circuit.variables + 1; round > 0; --round) {
                place -= PRODUCT_DEGREE;
                later = _weighRound(
                    weights,
                    place,
                    PRODUCT_DEGREE,
                    later,
                    challenges.coordinate(PRODUCTS + round - 1)
                );
            }
            // The products' total starts their sumcheck, and is in the claim on the linear terms too.
            set(weights, _SPARE_PADS_BEFORE, minus(later, onLinearTerms));
        }
    }

    /// @dev A round sends every coefficient but the linear one, which takes up the claim and its pads.
    function _weighRound(
        uint256[] memory weights,
        uint256 place,
        uint256 degree,
        uint256 later,
        uint256 challenge
    ) private pure returns (uint256 linear) {
        unchecked {
            linear = times(later, challenge);
            set(weights, place, minus(later, plus(linear, linear)));
            uint256 power = linear;
            for (uint256 sent = 1; sent < degree; ++sent) {
                power = times(power, challenge);
                set(weights, place + sent, minus(power, linear));
            }
        }
    }
}
