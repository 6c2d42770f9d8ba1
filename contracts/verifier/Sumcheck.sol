// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {Challenges} from "./Challenges.sol";
import {Circuit, LINEAR_DEGREE, PRODUCT_DEGREE, SCALAR_BYTES} from "./Circuit.sol";
import {R, minus, plus, times} from "./Field.sol";
import {Transcript, scalarAt} from "./Transcript.sol";
import {CELLS, PRODUCTS, Values} from "./Values.sol";

/// @title The two sumchecks, and how much of the prover's pads is in the claim that they leave
/// @author The Covey authors
/// @notice A round sends every coefficient but the linear one, which is whatever fits the claim.
/// @dev Every unchecked sum here is of counts, or of at most five reduced scalars.
library Sumcheck {
    /// @dev Writes the point's pairs, and returns the claim that is left.
    function run(
        Transcript memory transcript,
        Values pairs,
        uint256 claim,
        uint256 rounds,
        uint256 degree
    ) internal pure returns (uint256) {
        unchecked {
            uint256 sent = transcript.readScalars(rounds * degree);
            for (uint256 end = transcript.cursor; sent < end;) {
                uint256 x = transcript.challengeAt(sent + SCALAR_BYTES * degree);
                pairs = pairs.push(minus(1, x)).push(x);
                uint256 higher = scalarAt(sent, 1);
                if (degree == PRODUCT_DEGREE)
                    higher += _upper(scalarAt(sent, 2), scalarAt(sent, 3), x);
                claim = _round(claim, scalarAt(sent, 0), higher, x);
                sent += SCALAR_BYTES * degree;
            }
            return claim;
        }
    }

    /// @dev The sum of each pad's weight in the last claim times `a z^i + b z^-i`, for pad i.
    /// The claim is linear in what was sent, so this takes the same steps on those numbers. Each is
    /// `stride = z + 1/z` times the one before, less the one before that. Pad 0 is a spare.
    function onPads(
        Circuit memory circuit,
        Challenges memory challenges,
        uint256 previous,
        uint256 pad,
        uint256 stride
    ) internal pure returns (uint256 claim) {
        unchecked {
            uint256 total = claim = pad;
            Values pairs = challenges.values.from(PRODUCTS);
            for (uint256 rounds = circuit.variables + 1; rounds != 0; --rounds) {
                uint256 first = _following(previous, pad, stride);
                uint256 second = _following(pad, first, stride);
                previous = _following(first, second, stride);
                pad = _following(second, previous, stride);
                claim = _round(
                    claim,
                    first,
                    second + _upper(previous, pad, pairs.get(1)),
                    pairs.get(1)
                );
                pairs = pairs.from(2);
            }

            uint256 mu = challenges.mu;
            uint256 weight = times(mu, challenges.t);
            claim = minus(times(claim, mu), total);
            for (uint256 factors = circuit.factorCount; factors != 0; --factors) {
                (previous, pad) = (pad, _following(previous, pad, stride));
                weight = times(weight, mu);
                claim = plus(claim, times(weight, pad));
            }

            pairs = challenges.values.from(CELLS);
            for (uint256 rounds = circuit.addressBits; rounds != 0; --rounds) {
                previous = _following(previous, pad, stride);
                pad = _following(pad, previous, stride);
                claim = _round(claim, previous, pad, pairs.get(1));
                pairs = pairs.from(2);
            }
        }
    }

    /// @dev How many numbers the two sumchecks send, the total and the factors' values included.
    function scalarCount(Circuit memory circuit) internal pure returns (uint256) {
        unchecked {
            uint256 products = 1 + PRODUCT_DEGREE * (circuit.variables + 1) + circuit.factorCount;
            return products + LINEAR_DEGREE * circuit.addressBits;
        }
    }

    /// @dev The polynomial whose values at 0 and 1 add up to `claim`, at x:
    /// `first + x (claim - 2 first + (x - 1) higher)`.
    function _round(
        uint256 claim,
        uint256 first,
        uint256 higher,
        uint256 x
    ) private pure returns (uint256) {
        unchecked {
            return plus(first, times(x, claim + 2 * (R - first) + times(x + (R - 1), higher)));
        }
    }

    /// @dev What the coefficients of x^3 and x^4 add to `higher`: x^k - x, over x (x - 1).
    function _upper(uint256 third, uint256 fourth, uint256 x) private pure returns (uint256) {
        unchecked {
            return times(third + times(fourth, x), x + 1) + fourth;
        }
    }

    function _following(
        uint256 previous,
        uint256 current,
        uint256 stride
    ) private pure returns (uint256) {
        return minus(times(current, stride), previous);
    }
}
