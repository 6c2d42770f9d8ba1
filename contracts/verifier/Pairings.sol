// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {POINT_BYTES, SCALAR_BYTES, offsetOf} from "./Circuit.sol";
import {PrecompileFailed, R, plus, times} from "./Field.sol";
import {Sum} from "./Sum.sol";
import {hashOf, scalarAt} from "./Transcript.sol";
import {ValueArray, Values} from "./Values.sol";

/// @dev What is left to check of a proof: that `left` is tau times the right point, once it has
/// the multiples of the points that proofs have in common. Their `scalars` are for the generator,
/// the base of blinders, and so many of the batch's columns.
struct Pairing {
    Sum left;
    uint256 rightX;
    uint256 rightY;
    Values scalars;
    uint256 sharedColumns;
}

using Pairings for Pairing global;

/// @title The pairing check of one proof or of several, on the precompile of EIP-197
/// @author The Covey authors
/// @dev Every unchecked sum here is of offsets and counts, which are far below 2^64.
library Pairings {
    uint256 internal constant FIXED_POINTS = 2;

    // The base of blinders, hashed to the curve (prover/kzg/commit.py).
    uint256 private constant _BLINDING_X =
        862958240735808408406734785149393057422156398869001641098725728223116867040;
    uint256 private constant _BLINDING_Y =
        16036604260462629299246542781096242483569676828164084096314492482579814557171;
    uint256 private constant _G2_X_IMAGINARY =
        11559732032986387107991004021392285783925812861821192530917403151452391805634;
    uint256 private constant _G2_X_REAL =
        10857046999023057135944570762232829481370756359578518086990519993285655852781;
    uint256 private constant _G2_Y_IMAGINARY =
        4082367875863433681332203403145435568316851327593401208105741076214120093531;
    uint256 private constant _G2_Y_REAL =
        8495653923123431417604973247489272438418190587263600148770280649306958101930;
    uint256 private constant _P =
        21888242871839275222246405745257275088696311157297823662689037894645226208583;

    /// @dev Both points, then the scalars.
    function encode(Pairing memory self) internal pure returns (bytes memory encoded) {
        encoded = new bytes(encodedLength(self.sharedColumns));
        Values next;
        assembly ("memory-safe") {
            next := add(encoded, 0x20)
        }
        next = next.push(self.left.x).push(self.left.y).push(self.rightX).push(self.rightY);
        unchecked {
            next.pushAll(self.scalars, FIXED_POINTS + self.sharedColumns);
        }
    }

    function encodedLength(uint256 sharedColumns) internal pure returns (uint256) {
        unchecked {
            return 2 * POINT_BYTES + SCALAR_BYTES * (FIXED_POINTS + sharedColumns);
        }
    }

    /// @dev One pairing for all that are encoded, end to end; there must be one at least. Their
    /// weights are the powers of a hash of them all and of the `shared` columns. So if one fails,
    /// the sum does, unless that hash is a root of a polynomial that was fixed before it.
    function join(
        bytes calldata shared,
        bytes calldata encoded
    ) internal view returns (Pairing memory self) {
        unchecked {
            uint256 ratio = uint256(keccak256(abi.encode(hashOf(shared), hashOf(encoded)))) % R;
            self.sharedColumns = shared.length / POINT_BYTES;
            uint256 count = FIXED_POINTS + self.sharedColumns;
            (uint256 at, uint256 length) = (offsetOf(encoded), encodedLength(self.sharedColumns));
            Sum memory right;
            self.left.start(at);
            right.start(at + POINT_BYTES);
            Values scalars = self.scalars = ValueArray.allocate(count);
            scalars.pushSent(at + 2 * POINT_BYTES, count);

            uint256 weight = 1;
            for (uint256 end = at + encoded.length; (at += length) < end;) {
                weight = times(weight, ratio);
                self.left.add(at, weight);
                right.add(at + POINT_BYTES, weight);
                _addScalars(scalars, at + 2 * POINT_BYTES, count, weight);
            }
            (self.rightX, self.rightY) = (right.x, right.y);
        }
    }

    /// @dev Makes the check. The shared columns and [tau]G2 are given by their calldata offsets.
    function holds(
        Pairing memory self,
        uint256 shared,
        uint256 tauG2
    ) internal view returns (bool result) {
        Sum memory left = self.left;
        left.addPoint(1, 2, self.scalars.get(0));
        left.addPoint(_BLINDING_X, _BLINDING_Y, self.scalars.get(1));
        left.addAll(shared, self.scalars.from(FIXED_POINTS), self.sharedColumns);
        uint256[12] memory input = [
            left.x,
            left.y,
            _G2_X_IMAGINARY,
            _G2_X_REAL,
            _G2_Y_IMAGINARY,
            _G2_Y_REAL,
            self.rightX,
            (_P - self.rightY) % _P,
            0,
            0,
            0,
            0
        ];
        bool ok;
        assembly ("memory-safe") {
            calldatacopy(add(input, 0x100), tauG2, 0x80)
            // The answer replaces a zero, so a chain without the precompile accepts nothing.
            mstore(0, 0)
            ok := staticcall(gas(), 8, input, 0x180, 0, 0x20)
            result := mload(0)
        }
        if (!ok) revert PrecompileFailed(8);
    }

    function _addScalars(Values sums, uint256 scalars, uint256 count, uint256 weight) private pure {
        for (uint256 place = 0; place < count; ++place) {
            sums = sums.push(plus(sums.get(0), times(weight, scalarAt(scalars, place))));
        }
    }
}
