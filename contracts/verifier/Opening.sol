// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {Circuit, Header, POINT_BYTES, SCALAR_BYTES} from "./Circuit.sol";
import {Quotients} from "./Division.sol";
import {R, minus, plus, times} from "./Field.sol";
import {Pairing} from "./Pairings.sol";
import {Pads} from "./Sumcheck.sol";
import {Transcript, scalarAt} from "./Transcript.sol";
import {Values} from "./Values.sol";

/// @dev The prover's messages in the opening and the challenges between them, in their order.
/// Points and the strands' values are calldata offsets.
struct Opening {
    uint256 strandBits;
    uint256 cross;
    uint256 alpha;
    uint256 strandsAlpha;
    uint256 strandsInverse;
    uint256 padsAlpha;
    uint256 padsInverse;
    uint256 crossAlpha;
    uint256 gamma;
    uint256 blinder;
    uint256 quotient;
    uint256 z;
    uint256 lastQuotient;
}

using Openings for Opening global;

/// @title One KZG opening of `scale * <columns, eq(point)> + <pads, pad weights> = claim`
/// @author The Covey authors
/// @notice The twin of prover/proof/opening.py, which gives the identity that is checked.
/// @dev Every unchecked sum here is of counts, or of two reduced scalars.
library Openings {
    uint256 private constant _MINUS_HALF = (R - 1) / 2;

    function readFrom(
        Transcript memory transcript,
        Circuit circuit
    ) internal pure returns (Opening memory self) {
        unchecked {
            uint256 strands = 1 << (self.strandBits = circuit.field(Header.StrandBits));
            self.cross = transcript.readPoints(1);
            self.alpha = transcript.challenge();
            uint256 sent = self.strandsAlpha = transcript.readScalars(2 * strands + 3);
            self.strandsInverse = sent + SCALAR_BYTES * strands;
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

    /// @dev S(1 / alpha), as the identity gives it, for the claim that the stand-ins lead to.
    function crossInverse(
        Opening memory self,
        Circuit circuit,
        Quotients memory quotients,
        uint256 scale,
        uint256 claim
    ) internal pure returns (uint256) {
        uint256 onFold = times(_onFold(self, circuit, quotients), scale);
        uint256 known = plus(plus(claim, claim), times(self.alpha, self.crossAlpha));
        return times(minus(onFold, known), self.alpha);
    }

    /// @dev Completes a pairing whose left side has S, and the columns times gamma^2.
    function complete(
        Opening memory self,
        Pairing memory pairing,
        Quotients memory quotients,
        uint256 pads,
        uint256 crossAtInverse
    ) internal view {
        uint256 atAlpha = _combined(self, self.crossAlpha, self.padsAlpha, self.strandsAlpha);
        uint256 atInverse = _combined(self, crossAtInverse, self.padsInverse, self.strandsInverse);
        uint256 y = self.z;
        for (uint256 bit = 0; bit < self.strandBits; ++bit) y = times(y, y);
        uint256 slope = times(minus(atAlpha, atInverse), quotients.gapInverse);
        uint256 fromY = minus(self.alpha, y);

        pairing.left.add(pads, self.gamma);
        pairing.left.add(self.quotient, times(fromY, minus(y, quotients.alphaInverse)));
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

    /// @dev h(alpha) L(1 / alpha) + h(1 / alpha) L(alpha), for the strands' fold h.
    function _onFold(
        Opening memory self,
        Circuit circuit,
        Quotients memory quotients
    ) private pure returns (uint256) {
        unchecked {
            uint256 strand = 1 << self.strandBits;
            Values shares = quotients.cellRatios.expand(strand, quotients.rowScale);
            (uint256 atAlpha, uint256 atInverse) = (0, 0);
            while (strand != 0) {
                uint256 share = shares.get(--strand);
                atAlpha = plus(atAlpha, times(share, scalarAt(self.strandsAlpha, strand)));
                atInverse = plus(atInverse, times(share, scalarAt(self.strandsInverse, strand)));
            }
            Values ratios = quotients.cellRatios.from(self.strandBits);
            uint256 bits = circuit.field(Header.ColumnPower) - self.strandBits;
            return
                plus(
                    times(atAlpha, ratios.atPowers(bits, quotients.alphaInverse)),
                    times(atInverse, ratios.atPowers(bits, self.alpha))
                );
        }
    }

    /// @dev S + gamma P + gamma^2 C at one root, with the strands weighed by the powers of z.
    function _combined(
        Opening memory self,
        uint256 cross,
        uint256 pads,
        uint256 strands
    ) private pure returns (uint256) {
        unchecked {
            (uint256 z, uint256 columns) = (self.z, 0);
            for (uint256 strand = 1 << self.strandBits; strand != 0;) {
                columns = times(columns, z) + scalarAt(strands, --strand);
            }
            return plus(cross, times(self.gamma, plus(pads, times(self.gamma, columns))));
        }
    }
}
