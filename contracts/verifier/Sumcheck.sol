// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {Circuit, Header, LINEAR_DEGREE, PRODUCT_DEGREE} from "./Circuit.sol";
import {R, minus, plus, times} from "./Field.sol";
import {Transcript, scalarAt} from "./Transcript.sol";
import {ValueArray, Values} from "./Values.sol";

/// @dev The calldata offsets of what the two sumchecks send, and their challenges. The product
/// point ends with t.
struct Sumchecks {
    uint256 total;
    Values productPoint;
    uint256 t;
    uint256 factors;
    uint256 mu;
    uint256 cellRounds;
    Values cellPoint;
}

/// @dev Numbers `a x^i + b x^-i` that stand in for the pads. Each is `stride = x + 1/x` times the
/// one before, less the one before that.
struct Pads {
    uint256 previous;
    uint256 current;
    uint256 stride;
}

using Sumcheck for Sumchecks global;

/// @title The two sumchecks
/// @author The Covey authors
/// @notice A round sends every coefficient but the linear one, which is whatever fits the claim.
/// @dev Every unchecked sum here is of counts, or of at most five reduced scalars.
library Sumcheck {
    function readFrom(
        Transcript memory transcript,
        Circuit circuit
    ) internal pure returns (Sumchecks memory self) {
        unchecked {
            uint256 variables = circuit.field(Header.Variables);
            self.productPoint = ValueArray.allocate(variables + 1);
            self.total = transcript.readScalars(1 + PRODUCT_DEGREE); // with the first round
            Values later = self.productPoint.push(transcript.challenge());
            transcript.readRounds(variables, PRODUCT_DEGREE, later);
            self.t = self.productPoint.get(variables);
            self.factors = transcript.readScalars(circuit.field(Header.Factors));
            self.mu = transcript.challenge();

            uint256 addressBits = circuit.field(Header.AddressBits);
            self.cellRounds = transcript.cursor;
            self.cellPoint = ValueArray.allocate(addressBits);
            transcript.readRounds(addressBits, LINEAR_DEGREE, self.cellPoint);
        }
    }

    /// @dev The claim that both sumchecks leave, with `pads` added to the numbers sent. It is
    /// linear in those, so one pass gives the claim plus each pad's weight times its stand-in.
    /// @param pads From the spare pad before all others, and the total's.
    /// @param products What the product sumcheck must have left, but for its factor `1 - t`.
    /// @param publicTotal What public vectors and the readings' constants add to the linear claim.
    function claimLeft(
        Sumchecks memory self,
        Circuit circuit,
        Pads memory pads,
        uint256 products,
        uint256 publicTotal
    ) internal pure returns (uint256 claim) {
        uint256 total = plus(scalarAt(self.total, 0), pads.current);
        claim = minus(_productRounds(self, pads, total), times(products, minus(1, self.t)));
        claim = times(plus(claim, _onFactors(self, pads)), self.mu);
        claim = minus(claim, plus(total, publicTotal));
        return _cellRounds(self, pads, claim, circuit.field(Header.AddressBits));
    }

    /// @dev How many numbers the two sumchecks send, the total and the factors' values included.
    function scalarCount(Circuit circuit) internal pure returns (uint256) {
        unchecked {
            uint256 rounds = PRODUCT_DEGREE * (circuit.field(Header.Variables) + 1);
            rounds += LINEAR_DEGREE * circuit.field(Header.AddressBits);
            return 1 + rounds + circuit.field(Header.Factors);
        }
    }

    function _productRounds(
        Sumchecks memory self,
        Pads memory pads,
        uint256 claim
    ) private pure returns (uint256) {
        unchecked {
            (uint256 previous, uint256 pad, uint256 stride) = (
                pads.previous,
                pads.current,
                pads.stride
            );
            Values point = self.productPoint;
            uint256 end = self.factors;
            for (uint256 sent = self.total + 32; sent < end; sent += 32 * PRODUCT_DEGREE) {
                uint256 x = point.get(0);
                previous = _following(previous, pad, stride);
                pad = _following(pad, previous, stride);
                uint256 first = plus(scalarAt(sent, 0), previous);
                uint256 higher = scalarAt(sent, 1) + pad;
                previous = _following(previous, pad, stride);
                pad = _following(pad, previous, stride);
                // The coefficients of x^3 and x^4 add x^k - x, over x (x - 1).
                uint256 fourth = scalarAt(sent, 3) + pad;
                higher += times(scalarAt(sent, 2) + previous + times(fourth, x), x + 1) + fourth;
                claim = _round(claim, first, higher, x);
                point = point.from(1);
            }
            (pads.previous, pads.current) = (previous, pad);
            return claim;
        }
    }

    /// @dev Weighs value i by `mu^(i + 1)`. The prover mixed in `t` times its pad.
    function _onFactors(
        Sumchecks memory self,
        Pads memory pads
    ) private pure returns (uint256 sum) {
        unchecked {
            (uint256 previous, uint256 pad, uint256 stride) = (
                pads.previous,
                pads.current,
                pads.stride
            );
            (uint256 t, uint256 mu, uint256 weight) = (self.t, self.mu, 1);
            uint256 end = self.cellRounds;
            for (uint256 sent = self.factors; sent < end; sent += 32) {
                (previous, pad) = (pad, _following(previous, pad, stride));
                weight = times(weight, mu);
                sum = plus(sum, times(weight, scalarAt(sent, 0) + times(t, pad)));
            }
            (pads.previous, pads.current) = (previous, pad);
        }
    }

    function _cellRounds(
        Sumchecks memory self,
        Pads memory pads,
        uint256 claim,
        uint256 rounds
    ) private pure returns (uint256) {
        unchecked {
            (uint256 previous, uint256 pad, uint256 stride) = (
                pads.previous,
                pads.current,
                pads.stride
            );
            Values point = self.cellPoint;
            uint256 sent = self.cellRounds;
            for (uint256 end = sent + 32 * LINEAR_DEGREE * rounds; sent < end;) {
                previous = _following(previous, pad, stride);
                pad = _following(pad, previous, stride);
                uint256 first = plus(scalarAt(sent, 0), previous);
                claim = _round(claim, first, scalarAt(sent, 1) + pad, point.get(0));
                point = point.from(1);
                sent += 32 * LINEAR_DEGREE;
            }
            return claim;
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

    function _following(
        uint256 previous,
        uint256 current,
        uint256 stride
    ) private pure returns (uint256) {
        return minus(times(current, stride), previous);
    }
}
