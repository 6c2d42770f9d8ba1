// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {POINT_BYTES} from "./Circuit.sol";
// The assembly uses R, which solhint does not see.
// solhint-disable-next-line no-unused-import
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

    /// @dev Checks that the next scalars are reduced, and returns where they lie.
    function readScalars(Transcript memory self, uint256 count) internal pure returns (uint256 at) {
        bool reduced;
        assembly ("memory-safe") {
            at := mload(add(self, 0x40))
            let end := add(at, shl(5, count))
            mstore(add(self, 0x40), end)
            // Stops early at a word that is not reduced.
            let cursor := at
            for {} and(lt(cursor, end), lt(calldataload(cursor), R)) {} {
                cursor := add(cursor, 0x20)
            }
            reduced := eq(cursor, end)
        }
        if (!reduced) revert ScalarOutOfRange();
    }

    /// @dev Returns where the points lie. The precompile checks each when it is multiplied.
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
