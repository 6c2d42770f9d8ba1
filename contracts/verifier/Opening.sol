// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {Challenges} from "./Challenges.sol";
import {Circuit, POINT_BYTES, SCALAR_BYTES} from "./Circuit.sol";
import {inverse, minus, plus, times} from "./Field.sol";
import {Pairing} from "./IVerifier.sol";
import {Sum} from "./Sum.sol";
import {Sumcheck} from "./Sumcheck.sol";
import {Transcript, scalarAt} from "./Transcript.sol";
import {CELLS, Values} from "./Values.sol";

/// @dev The prover's messages in the opening and the challenges between them, in their order.
/// Points and the strands' values are calldata offsets.
struct Opening {
    uint256 strandBits;
    uint256 cross;
    uint256 alpha;
    uint256 alphaInverse;
    uint256 gapInverse; // 1 / (alpha - 1 / alpha)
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
/// @dev Every unchecked sum here is of counts, of which there are at most 64 strands.
library Openings {
    uint256 private constant _ONE_STRAND_POWER = 9;

    // The base of blinders, hashed to the curve (prover/kzg/commit.py).
    uint256 private constant _BLINDING_X =
        862958240735808408406734785149393057422156398869001641098725728223116867040;
    uint256 private constant _BLINDING_Y =
        16036604260462629299246542781096242483569676828164084096314492482579814557171;

    function readFrom(
        Transcript memory transcript,
        Circuit memory circuit
    ) internal view returns (Opening memory self) {
        self.strandBits = _strandBits(circuit);
        self.cross = transcript.readPoints(1);
        uint256 alpha = self.alpha = transcript.challenge();
        self.alphaInverse = inverse(alpha);
        self.gapInverse = inverse(minus(alpha, self.alphaInverse));
        self.strandsAlpha = transcript.readScalars(1 << self.strandBits);
        self.strandsInverse = transcript.readScalars(1 << self.strandBits);
        uint256 sent = transcript.readScalars(3);
        self.padsAlpha = scalarAt(sent, 0);
        self.padsInverse = scalarAt(sent, 1);
        self.crossAlpha = scalarAt(sent, 2);
        self.gamma = transcript.challenge();
        self.blinder = scalarAt(transcript.readScalars(1), 0);
        self.quotient = transcript.readPoints(1);
        self.z = transcript.challenge();
        self.lastQuotient = transcript.readPoints(1);
    }

    /// @dev S(1 / alpha), as the identity gives it.
    function crossInverse(
        Opening memory self,
        Circuit memory circuit,
        Challenges memory challenges,
        uint256 scale,
        uint256 claim
    ) internal pure returns (uint256) {
        (uint256 alpha, uint256 alphaInverse) = (self.alpha, self.alphaInverse);
        uint256 onPads = Sumcheck.onPads(
            circuit,
            challenges,
            plus(self.padsAlpha, self.padsInverse),
            plus(times(self.padsAlpha, alphaInverse), times(self.padsInverse, alpha)),
            plus(alpha, alphaInverse)
        );
        uint256 onFold = _onFold(self, challenges.values.from(CELLS), circuit.columnPower);
        uint256 products = plus(times(onFold, scale), onPads);
        uint256 known = plus(plus(claim, claim), times(alpha, self.crossAlpha));
        return times(minus(products, known), alpha);
    }

    /// @dev The check that the opening comes to. `left` has S, and the columns times gamma^2.
    function pairing(
        Opening memory self,
        Sum memory left,
        uint256 pads,
        uint256 crossAtInverse
    ) internal view returns (Pairing memory) {
        uint256 atAlpha = _combined(self, self.crossAlpha, self.padsAlpha, self.strandsAlpha);
        uint256 atInverse = _combined(self, crossAtInverse, self.padsInverse, self.strandsInverse);
        uint256 y = self.z;
        for (uint256 bit = 0; bit < self.strandBits; ++bit) y = times(y, y);
        uint256 slope = times(minus(atAlpha, atInverse), self.gapInverse);
        uint256 fromY = minus(self.alpha, y);

        left.add(pads, self.gamma);
        left.addPoint(_BLINDING_X, _BLINDING_Y, minus(0, self.blinder));
        left.addPoint(1, 2, minus(times(fromY, slope), atAlpha));
        left.add(self.quotient, times(fromY, minus(y, self.alphaInverse)));
        left.add(self.lastQuotient, self.z);
        return
            Pairing(left.x, left.y, scalarAt(self.lastQuotient, 0), scalarAt(self.lastQuotient, 1));
    }

    /// @dev The opening's bytes.
    function length(Circuit memory circuit) internal pure returns (uint256) {
        unchecked {
            return 3 * POINT_BYTES + ((2 << _strandBits(circuit)) + 4) * SCALAR_BYTES;
        }
    }

    /// @dev h(alpha) L(1 / alpha) + h(1 / alpha) L(alpha), for the strands' fold h.
    function _onFold(
        Opening memory self,
        Values point,
        uint256 columnPower
    ) private pure returns (uint256) {
        unchecked {
            Values shares = point.expand(self.strandBits);
            (uint256 atAlpha, uint256 atInverse) = (0, 0);
            for (uint256 strand = 1 << self.strandBits; strand != 0;) {
                uint256 share = shares.get(--strand);
                atAlpha = plus(atAlpha, times(share, scalarAt(self.strandsAlpha, strand)));
                atInverse = plus(atInverse, times(share, scalarAt(self.strandsInverse, strand)));
            }
            point = point.from(2 * self.strandBits);
            uint256 bits = columnPower - self.strandBits;
            return
                plus(
                    times(atAlpha, point.atPowers(bits, self.alphaInverse)),
                    times(atInverse, point.atPowers(bits, self.alpha))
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
                columns = plus(times(columns, z), scalarAt(strands, --strand));
            }
            return plus(cross, times(self.gamma, plus(pads, times(self.gamma, columns))));
        }
    }

    function _strandBits(Circuit memory circuit) private pure returns (uint256) {
        unchecked {
            uint256 power = circuit.columnPower;
            return power < _ONE_STRAND_POWER ? 0 : (power - _ONE_STRAND_POWER) >> 1;
        }
    }
}
