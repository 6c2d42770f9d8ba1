// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {POINT_BYTES} from "./Circuit.sol";
// The assembly uses R, which solhint does not see.
// solhint-disable-next-line no-unused-import
import {R} from "./Field.sol";
import {Values} from "./Values.sol";

/// @dev The proof's bytes before calldata offset `absorbed` are in `state`; `cursor` is next.
struct Transcript {
    bytes32 state;
    uint256 absorbed;
    uint256 cursor;
}

using Transcripts for Transcript global;

/// @title Fiat-Shamir over a proof in calldata, whose length the caller has checked
/// @author The Covey authors
/// @notice A challenge hashes the whole statement and every byte of the proof before it.
library Transcripts {
    /// @notice A scalar of the proof is at or above the modulus.
    error ScalarOutOfRange();

    function challenge(Transcript memory self) internal pure returns (uint256) {
        return self.challengeAt(self.cursor);
    }

    /// @dev The challenge that follows the proof's bytes before calldata offset `cursor`.
    function challengeAt(
        Transcript memory self,
        uint256 cursor
    ) internal pure returns (uint256 value) {
        assembly ("memory-safe") {
            let input := mload(0x40)
            let absorbed := mload(add(self, 0x20))
            // The old state, then what was read since.
            mstore(input, mload(self))
            calldatacopy(add(input, 0x20), absorbed, sub(cursor, absorbed))
            let state := keccak256(input, add(0x20, sub(cursor, absorbed)))
            mstore(self, state)
            mstore(add(self, 0x20), cursor)
            value := mod(state, R)
        }
    }

    /// @dev Pushes the challenge after each round of `length` bytes, up to calldata offset `end`.
    function pushChallenges(
        Transcript memory self,
        Values next,
        uint256 length,
        uint256 end
    ) internal pure returns (Values) {
        uint256 sent = self.absorbed;
        if (sent == end) return next;
        self.absorbed = end;
        assembly ("memory-safe") {
            let input := mload(0x40)
            // The state stays at the start of the hash's input.
            for { mstore(input, mload(self)) } lt(sent, end) { sent := add(sent, length) } {
                calldatacopy(add(input, 0x20), sent, length)
                mstore(input, keccak256(input, add(length, 0x20)))
                mstore(next, mod(mload(input), R))
                next := add(next, 0x20)
            }
            mstore(self, mload(input))
        }
        return next;
    }

    /// @dev Checks that the next scalars are reduced, and returns where they lie.
    function readScalars(Transcript memory self, uint256 count) internal pure returns (uint256 at) {
        if (count == 0) return self.cursor;
        bool reduced = true;
        assembly ("memory-safe") {
            function isReduced(scalars, place) -> result {
                result := lt(calldataload(add(scalars, shl(5, place))), R)
            }
            at := mload(add(self, 0x40))
            let cursor := add(at, shl(5, count))
            mstore(add(self, 0x40), cursor)
            // Eight at a time spare most of the loop's own gas.
            for { let limit := add(at, 0xe0) } gt(cursor, limit) {} {
                cursor := sub(cursor, 0x100)
                reduced := and(isReduced(cursor, 0), and(isReduced(cursor, 1), reduced))
                reduced := and(isReduced(cursor, 2), and(isReduced(cursor, 3), reduced))
                reduced := and(isReduced(cursor, 4), and(isReduced(cursor, 5), reduced))
                reduced := and(isReduced(cursor, 6), and(isReduced(cursor, 7), reduced))
            }
            for {} gt(cursor, at) {} {
                cursor := sub(cursor, 0x20)
                reduced := and(isReduced(cursor, 0), reduced)
            }
        }
        if (!reduced) revert ScalarOutOfRange();
    }

    /// @dev Returns where the points lie. A precompile checks each when it is used.
    function readPoints(Transcript memory self, uint256 count) internal pure returns (uint256 at) {
        at = self.cursor;
        // count is below 2^32
        unchecked {
            self.cursor = at + count * POINT_BYTES;
        }
    }
}

/// @dev The scalar numbered `place` among those at calldata offset `scalars`.
function scalarAt(uint256 scalars, uint256 place) pure returns (uint256 scalar) {
    assembly ("memory-safe") {
        scalar := calldataload(add(scalars, shl(5, place)))
    }
}

/// @dev Keccak-256, in memory that stays free.
function hashOf(bytes calldata data) pure returns (bytes32 digest) {
    assembly ("memory-safe") {
        let input := mload(0x40)
        calldatacopy(input, data.offset, data.length)
        digest := keccak256(input, data.length)
    }
}
