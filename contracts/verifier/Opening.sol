// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {Challenges} from "./Challenges.sol";
import {Circuit, POINT_BYTES, SCALAR_BYTES} from "./Circuit.sol";
import {inverse, minus, plus, times} from "./Field.sol";
import {Pairing} from "./IVerifier.sol";
import {Sum, Sums} from "./Sum.sol";
import {Sumcheck} from "./Sumcheck.sol";
import {Transcript, scalarAt} from "./Transcript.sol";
import {CELLS, Values} from "./Values.sol";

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
library Openings {
    uint256 internal constant LENGTH = 3 * POINT_BYTES + 6 * SCALAR_BYTES;

    // The base of blinders, hashed to the curve (prover/kzg/commit.py).
    uint256 private constant _BLINDING_X =
        862958240735808408406734785149393057422156398869001641098725728223116867040;
    uint256 private constant _BLINDING_Y =
        16036604260462629299246542781096242483569676828164084096314492482579814557171;

    function readFrom(Transcript memory transcript) internal view returns (Opening memory self) {
        self.cross = transcript.readPoints(1);
        self.z = transcript.challenge();
        self.zInverse = inverse(self.z);
        uint256 sent = transcript.readScalars(5);
        self.columnsZ = scalarAt(sent, 0);
        self.columnsInverse = scalarAt(sent, 1);
        self.padsZ = scalarAt(sent, 2);
        self.padsInverse = scalarAt(sent, 3);
        self.crossZ = scalarAt(sent, 4);
        self.gamma = transcript.challenge();
        self.blinder = scalarAt(transcript.readScalars(1), 0);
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
        (uint256 z, uint256 zInverse) = (self.z, self.zInverse);
        Values point = challenges.values.from(CELLS);
        uint256 onColumns = plus(
            times(self.columnsZ, point.atPowers(circuit.columnPower, zInverse)),
            times(self.columnsInverse, point.atPowers(circuit.columnPower, z))
        );
        uint256 onPads = Sumcheck.onPads(
            circuit,
            challenges,
            plus(self.padsZ, self.padsInverse),
            plus(times(self.padsZ, zInverse), times(self.padsInverse, z)),
            plus(z, zInverse)
        );
        uint256 products = plus(times(onColumns, scale), onPads);
        return times(minus(minus(products, plus(claim, claim)), times(z, self.crossZ)), z);
    }

    /// @dev The check that the opening comes to. `left` has the combined columns, times `1 + mix`.
    function pairing(
        Opening memory self,
        Sum memory left,
        uint256 pads,
        uint256 crossAtInverse
    ) internal view returns (Pairing memory) {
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
        return Pairing(left.x, left.y, right.x, right.y);
    }
}
