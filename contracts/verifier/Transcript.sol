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

    function challenge(Transcript memory self) internal pure returns (uint256 value) {
        assembly ("memory-safe") {
            let input := mload(0x40)
            let absorbed := mload(add(self, 0x20))
            let cursor := mload(add(self, 0x40))
            // The old state, then what was read since.
            mstore(input, mload(self))
            calldatacopy(add(input, 0x20), absorbed, sub(cursor, absorbed))
            let state := keccak256(input, add(0x20, sub(cursor, absorbed)))
            mstore(self, state)
            mstore(add(self, 0x20), cursor)
            value := mod(state, R)
        }
    }

    /// @dev Reads so many `rounds` of `count` scalars, and pushes the challenge that follows each.
    /// All that was read before them must have been hashed.
    function readRounds(
        Transcript memory self,
        uint256 rounds,
        uint256 count,
        Values challenges
    ) internal pure {
        uint256 sent;
        // both are below 2^32
        unchecked {
            sent = self.readScalars(rounds * count);
        }
        assembly ("memory-safe") {
            let input := mload(0x40)
            let length := shl(5, count)
            let end := mload(add(self, 0x40))
            // The state stays at the start of the hash's input.
            for { mstore(input, mload(self)) } lt(sent, end) { sent := add(sent, length) } {
                calldatacopy(add(input, 0x20), sent, length)
                let state := keccak256(input, add(length, 0x20))
                mstore(input, state)
                mstore(challenges, mod(state, R))
                challenges := add(challenges, 0x20)
            }
            mstore(self, mload(input))
            mstore(add(self, 0x20), end)
        }
    }

    /// @dev Checks that the next scalars are reduced, and returns where they lie.
    function readScalars(Transcript memory self, uint256 count) internal pure returns (uint256 at) {
        bool reduced = true;
        assembly ("memory-safe") {
            function isReduced(scalar) -> result {
                result := lt(calldataload(scalar), R)
            }
            at := mload(add(self, 0x40))
            let cursor := add(at, shl(5, count))
            mstore(add(self, 0x40), cursor)
            // Four at a time spare most of the loop's own gas.
            for { let limit := add(at, 0x60) } gt(cursor, limit) {} {
                cursor := sub(cursor, 0x80)
                reduced := and(and(reduced, isReduced(cursor)), isReduced(add(cursor, 0x20)))
                reduced := and(reduced, isReduced(add(cursor, 0x40)))
                reduced := and(reduced, isReduced(add(cursor, 0x60)))
            }
            for {} gt(cursor, at) {} {
                cursor := sub(cursor, 0x20)
                reduced := and(reduced, isReduced(cursor))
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
