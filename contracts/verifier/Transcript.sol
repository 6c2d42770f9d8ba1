// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {POINT_BYTES} from "./Circuit.sol";
import {R} from "./Field.sol";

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

    function readScalar(Transcript memory self) internal pure returns (uint256 scalar) {
        assembly ("memory-safe") {
            let cursor := mload(add(self, 0x40))
            scalar := calldataload(cursor)
            mstore(add(self, 0x40), add(cursor, 0x20))
        }
        if (scalar >= R) revert ScalarOutOfRange();
    }

    /// @dev Returns where the points lie. The precompile checks each when it is multiplied.
    function readPoints(Transcript memory self, uint256 count) internal pure returns (uint256 at) {
        at = self.cursor;
        // count is below 2^33
        unchecked {
            self.cursor = at + count * POINT_BYTES;
        }
    }
}
