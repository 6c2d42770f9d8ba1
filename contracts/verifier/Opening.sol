// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {Circuit, Header, POINT_BYTES, SCALAR_BYTES} from "./Circuit.sol";
import {Inverses} from "./Division.sol";
import {R, minus, plus, times} from "./Field.sol";
import {Pairing} from "./Pairings.sol";
import {Pads} from "./Sumcheck.sol";
import {Transcript, scalarAt} from "./Transcript.sol";
import {Values} from "./Values.sol";

/// @dev The prover's messages in the opening and the challenges between them, in their order.
/// Points and the strands' values are calldata offsets.
struct Opening {
    uint256 strandBits;
    uint256 foldBits;
    uint256 cross;
    uint256 alpha;
    uint256 strands;
    uint256 padsAlpha;
    uint256 padsInverse;
    uint256 crossAlpha;
    uint256 gamma;
    uint256 blinder;
    uint256 quotient;
    uint256 z;
    uint256 lastQuotient;
    uint256 foldAlpha;
    uint256 foldInverse;
    uint256 columnsAlpha;
    uint256 columnsInverse;
}

using Openings for Opening global;

/// @title One KZG opening of `scale * <columns, eq(point)> + <pads, pad weights> = claim`
/// @author The Covey authors
/// @notice The twin of prover/proof/opening.py, which gives the identity that is checked.
/// @dev Every unchecked sum here is of counts, or of two reduced scalars.
library Openings {
    uint256 private constant _MINUS_HALF = (R - 1) / 2;

    function readFrom(
        Opening memory self,
        Transcript memory transcript,
        Circuit circuit
    ) internal pure {
        unchecked {
            uint256 strands = 1 << (self.strandBits = circuit.field(Header.StrandBits));
            self.foldBits = circuit.field(Header.ColumnPower) - self.strandBits;
            self.cross = transcript.readPoints(1);
            self.alpha = transcript.challenge();
            uint256 sent = self.strands = transcript.readScalars(2 * strands + 3);
            self.padsAlpha = scalarAt(sent, 2 * strands);
            self.padsInverse = scalarAt(sent, 2 * strands + 1);
            self.crossAlpha = scalarAt(sent, 2 * strands + 2);
            self.gamma = transcript.challenge();
            self.blinder = scalarAt(transcript.readScalars(1), 0);
            self.quotient = transcript.readPoints(1);
            self.z = transcript.challenge();
            self.lastQuotient = transcript.readPoints(1);
        }
    }

    /// @dev For pad i, `-(P(alpha) / alpha^i + P(1 / alpha) alpha^i) / 2`. With these, the
    /// sumchecks leave their claim less half of the pads' side of the identity.
    function standIns(
        Opening memory self,
        uint256 alphaInverse
    ) internal pure returns (Pads memory) {
        uint256 atAlpha = times(self.padsAlpha, _MINUS_HALF);
        uint256 atInverse = times(self.padsInverse, _MINUS_HALF);
        return
            Pads(
                plus(atAlpha, atInverse),
                plus(times(atAlpha, alphaInverse), times(atInverse, self.alpha)),
                plus(self.alpha, alphaInverse)
            );
    }

    /// @dev Completes a pairing whose left side has S, and the columns times gamma^2.
    /// @param claim What the sumchecks leave with the stand-ins.
    function complete(
        Opening memory self,
        Pairing memory pairing,
        Inverses memory inverses,
        Values ratios,
        uint256 scale,
        uint256 claim
    ) internal view {
        _weighStrands(self, ratios.expand(1 << self.strandBits, 1));
        uint256 onFold = _onFold(self, ratios.from(self.strandBits), inverses.alpha);
        uint256 known = plus(plus(claim, claim), times(self.alpha, self.crossAlpha));
        uint256 crossInverse = times(minus(times(onFold, scale), known), self.alpha);

        uint256 atAlpha = _combined(self, self.crossAlpha, self.padsAlpha, self.columnsAlpha);
        uint256 atInverse = _combined(self, crossInverse, self.padsInverse, self.columnsInverse);
        uint256 y = self.z;
        for (uint256 bit = 0; bit < self.strandBits; ++bit) y = times(y, y);
        uint256 slope = times(minus(atAlpha, atInverse), inverses.gap);
        uint256 fromY = minus(self.alpha, y);

        pairing.left.add(self.quotient, times(fromY, minus(y, inverses.alpha)));
        pairing.left.add(self.lastQuotient, self.z);
        pairing.scalars.push(minus(times(fromY, slope), atAlpha)).push(minus(0, self.blinder));
        pairing.rightX = scalarAt(self.lastQuotient, 0);
        pairing.rightY = scalarAt(self.lastQuotient, 1);
    }

    /// @dev The opening's bytes.
    function length(Circuit circuit) internal pure returns (uint256) {
        unchecked {
            return 3 * POINT_BYTES + ((2 << circuit.field(Header.StrandBits)) + 4) * SCALAR_BYTES;
        }
    }

    /// @dev Sums the strands' values at both roots: under `shares`, which gives the fold h, and
    /// under the powers of z.
    function _weighStrands(Opening memory self, Values shares) private pure {
        uint256 each = SCALAR_BYTES << self.strandBits;
        if (each == 0) return;
        (uint256 strands, uint256 z) = (self.strands, self.z);
        uint256 foldAlpha;
        uint256 foldInverse;
        uint256 columnsAlpha;
        uint256 columnsInverse;
        assembly ("memory-safe") {
            let toShare := sub(shares, strands)
            for { let at := add(strands, sub(each, 0x20)) } iszero(lt(at, strands)) {} {
                let share := mload(add(at, toShare))
                foldAlpha := addmod(mulmod(calldataload(at), share, R), foldAlpha, R)
                columnsAlpha := add(mulmod(columnsAlpha, z, R), calldataload(at))
                let other := calldataload(add(at, each))
                foldInverse := addmod(mulmod(other, share, R), foldInverse, R)
                columnsInverse := add(mulmod(columnsInverse, z, R), other)
                at := sub(at, 0x20)
            }
        }
        (self.foldAlpha, self.foldInverse) = (foldAlpha, foldInverse);
        (self.columnsAlpha, self.columnsInverse) = (columnsAlpha, columnsInverse);
    }

    /// @dev h(alpha) L(1 / alpha) + h(1 / alpha) L(alpha), where L has a binomial for each ratio.
    function _onFold(
        Opening memory self,
        Values ratios,
        uint256 down
    ) private pure returns (uint256) {
        (uint256 first, uint256 second) = (self.foldAlpha, self.foldInverse);
        (uint256 up, uint256 bits) = (self.alpha, self.foldBits);
        if (bits == 0) return plus(first, second);
        assembly ("memory-safe") {
            for { let end := add(ratios, shl(5, bits)) } lt(ratios, end) {} {
                first := mulmod(add(mulmod(mload(ratios), down, R), 1), first, R)
                second := mulmod(add(mulmod(mload(ratios), up, R), 1), second, R)
                down := mulmod(down, down, R)
                up := mulmod(up, up, R)
                ratios := add(ratios, 0x20)
            }
        }
        return plus(first, second);
    }

    /// @dev S + gamma P + gamma^2 C at one root.
    function _combined(
        Opening memory self,
        uint256 cross,
        uint256 pads,
        uint256 columns
    ) private pure returns (uint256) {
        return plus(cross, times(self.gamma, plus(pads, times(self.gamma, columns))));
    }
}
