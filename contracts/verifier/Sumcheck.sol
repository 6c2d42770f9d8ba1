// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {Circuit, Header, SCALAR_BYTES} from "./Circuit.sol";
import {R, minus, plus, times} from "./Field.sol";
import {Transcript, scalarAt} from "./Transcript.sol";
import {Values} from "./Values.sol";

/// @dev The calldata offsets of what the two sumchecks send, and their challenges.
struct Sumchecks {
    uint256 total;
    uint256 factors;
    uint256 cellRounds;
    uint256 end;
    Values productRatios;
    uint256 lastRatio; // of the variable t, which mixes each factor with its pad
    uint256 scaleBeforeLast; // the product of 1 + ratio over the other variables
    uint256 mu;
    Values cellRatios;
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
/// @notice The twin of prover/proof/rounds.py: a challenge is a ratio, and a round sends every
/// coefficient but the last, which is the claim less the first.
/// @dev Every unchecked sum here is of counts, or of at most five reduced scalars.
library Sumcheck {
    uint256 private constant _PRODUCT_ROUND = 128; // four scalars, for degree 4
    uint256 private constant _CELL_ROUND = 64;

    /// @dev Pushes the challenges of both, and for each product variable, the product of
    /// `1 + ratio` over it and the later ones.
    function readFrom(
        Sumchecks memory self,
        Transcript memory transcript,
        Circuit circuit,
        Values next
    ) internal pure returns (Values) {
        unchecked {
            uint256 variables = circuit.field(Header.Variables);
            self.total = transcript.readScalars(length(circuit) / SCALAR_BYTES);
            uint256 secondRound = self.total + SCALAR_BYTES + _PRODUCT_ROUND;
            self.factors = secondRound + _PRODUCT_ROUND * variables;
            self.cellRounds = self.factors + SCALAR_BYTES * circuit.field(Header.Factors);
            self.end = transcript.cursor;

            self.productRatios = next;
            next = next.push(transcript.challengeAt(secondRound));
            next = self.cellRatios = transcript.pushChallenges(next, _PRODUCT_ROUND, self.factors);
            self.mu = transcript.challengeAt(self.cellRounds);
            next = transcript.pushChallenges(next, _CELL_ROUND, self.end);

            self.lastRatio = self.productRatios.get(variables);
            self.scaleBeforeLast = _writeLater(next, self.productRatios, variables);
            return next.from(variables + 1);
        }
    }

    /// @dev The claim that both sumchecks leave, with `pads` added to the numbers sent. It is
    /// linear in those, so one pass gives the claim plus each pad's weight times its stand-in.
    /// @param pads The stand-ins of the spare pad before all others, and of the total's.
    /// @param products What the product sumcheck must have left, over the cube of its scale.
    /// @param publicTotal What public vectors and the readings' constants add to the linear claim.
    function claimLeft(
        Sumchecks memory self,
        Pads memory pads,
        uint256 products,
        uint256 publicTotal
    ) internal pure returns (uint256 claim) {
        unchecked {
            uint256 total = plus(scalarAt(self.total, 0), pads.current);
            uint256 first = self.total + SCALAR_BYTES;
            claim = _productRounds(pads, first, self.factors, self.productRatios, total);
            uint256 scale = times(self.scaleBeforeLast, 1 + self.lastRatio);
            claim = minus(claim, times(times(products, scale), times(scale, scale)));
            uint256 sum = _onFactors(pads, self.factors, self.cellRounds, self.lastRatio, self.mu);
            claim = times(claim + times(sum, self.scaleBeforeLast), self.mu);
            claim = minus(claim, plus(total, publicTotal));
            return _cellRounds(pads, self.cellRounds, self.end, self.cellRatios, claim) % R;
        }
    }

    /// @dev The bytes that the two sumchecks send, the total and the factors' values included.
    function length(Circuit circuit) internal pure returns (uint256) {
        unchecked {
            return
                SCALAR_BYTES * (1 + circuit.field(Header.Factors)) +
                _PRODUCT_ROUND * (circuit.field(Header.Variables) + 1) +
                _CELL_ROUND * circuit.field(Header.AddressBits);
        }
    }

    /// @dev Writes the product of `1 + ratio` from ratio k on to place k, and returns the first.
    function _writeLater(
        Values later,
        Values ratios,
        uint256 count
    ) private pure returns (uint256 product) {
        later.from(count).push(1);
        if (count == 0) return 1;
        assembly ("memory-safe") {
            let toLater := sub(later, ratios)
            let at := add(ratios, shl(5, sub(count, 1)))
            for { product := 1 } iszero(lt(at, ratios)) { at := sub(at, 0x20) } {
                product := mulmod(add(mload(at), 1), product, R)
                mstore(add(at, toLater), product)
            }
        }
    }

    /// @dev The claim that it returns is below three times the modulus.
    function _productRounds(
        Pads memory pads,
        uint256 sent,
        uint256 end,
        Values ratios,
        uint256 claim
    ) private pure returns (uint256) {
        if (sent == end) return claim;
        (uint256 previous, uint256 pad) = (pads.previous, pads.current);
        uint256 stride = pads.stride;
        assembly ("memory-safe") {
            for {} lt(sent, end) { sent := add(sent, _PRODUCT_ROUND) } {
                previous := addmod(sub(R, previous), mulmod(pad, stride, R), R)
                pad := addmod(sub(R, pad), mulmod(previous, stride, R), R)
                let first := add(calldataload(sent), previous)
                let second := add(calldataload(add(sent, 0x20)), pad)
                previous := addmod(sub(R, previous), mulmod(pad, stride, R), R)
                pad := addmod(sub(R, pad), mulmod(previous, stride, R), R)
                // Horner's rule, from the last coefficient down.
                let q := mload(ratios)
                claim := mulmod(sub(add(claim, shl(1, R)), first), q, R)
                claim := mulmod(add(add(claim, calldataload(add(sent, 0x60))), pad), q, R)
                claim := mulmod(add(add(claim, calldataload(add(sent, 0x40))), previous), q, R)
                claim := add(mulmod(add(claim, second), q, R), first)
                ratios := add(ratios, 0x20)
            }
        }
        (pads.previous, pads.current) = (previous, pad);
        return claim;
    }

    /// @dev Weighs value i by `mu^(i + 1) (1 + q)`. Its pad is in it `q / (1 + q)` times.
    function _onFactors(
        Pads memory pads,
        uint256 sent,
        uint256 end,
        uint256 q,
        uint256 mu
    ) private pure returns (uint256 sum) {
        if (sent == end) return 0;
        (uint256 previous, uint256 pad) = (pads.previous, pads.current);
        uint256 stride = pads.stride;
        assembly ("memory-safe") {
            for { let weight := mu } lt(sent, end) { sent := add(sent, 0x20) } {
                let following := addmod(mulmod(pad, stride, R), sub(R, previous), R)
                previous := pad
                pad := following
                let value := add(mulmod(add(calldataload(sent), pad), q, R), calldataload(sent))
                sum := addmod(mulmod(value, weight, R), sum, R)
                weight := mulmod(weight, mu, R)
            }
        }
        (pads.previous, pads.current) = (previous, pad);
    }

    /// @dev The claim that it returns is below three times the modulus.
    function _cellRounds(
        Pads memory pads,
        uint256 sent,
        uint256 end,
        Values ratios,
        uint256 claim
    ) private pure returns (uint256) {
        if (sent == end) return claim;
        (uint256 previous, uint256 pad) = (pads.previous, pads.current);
        uint256 stride = pads.stride;
        assembly ("memory-safe") {
            for {} lt(sent, end) { sent := add(sent, _CELL_ROUND) } {
                previous := addmod(mulmod(pad, stride, R), sub(R, previous), R)
                pad := addmod(mulmod(previous, stride, R), sub(R, pad), R)
                let first := add(calldataload(sent), previous)
                let q := mload(ratios)
                claim := mulmod(sub(add(claim, shl(1, R)), first), q, R)
                claim := add(add(claim, calldataload(add(sent, 0x20))), pad)
                claim := add(mulmod(claim, q, R), first)
                ratios := add(ratios, 0x20)
            }
        }
        return claim;
    }
}
