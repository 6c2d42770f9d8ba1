// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

/// @notice A table of words in memory. Indices are not checked: the game's loops are all reads of
/// such tables, with indices that `validate` has bounded.
type Table is uint256;

using Packed for Table global;

/// @title Tables in memory, and the big-endian numbers in which a game arrives and is saved
library Packed {
    function table(uint256 length) internal pure returns (Table result) {
        uint256[] memory words = new uint256[](length);
        assembly ("memory-safe") {
            result := add(words, 32)
        }
    }

    function get(Table self, uint256 index) internal pure returns (uint256 value) {
        assembly ("memory-safe") {
            value := mload(add(self, shl(5, index)))
        }
    }

    function set(Table self, uint256 index, uint256 value) internal pure {
        assembly ("memory-safe") {
            mstore(add(self, shl(5, index)), value)
        }
    }

    /// @dev Adds `amount` to an entry. It wraps round, so a table can hold signed numbers too.
    function shift(Table self, uint256 index, int256 amount) internal pure returns (uint256 sum) {
        assembly ("memory-safe") {
            let cell := add(self, shl(5, index))
            sum := add(mload(cell), amount)
            mstore(cell, sum)
        }
    }

    /// @dev Reads a table as sixteen two-byte cells a word, for the two that grow as a product.
    function getShort(Table self, uint256 index) internal pure returns (uint256 value) {
        assembly ("memory-safe") {
            value := shr(240, mload(add(self, shl(1, index))))
        }
    }

    function setShort(Table self, uint256 index, uint256 value) internal pure {
        assembly ("memory-safe") {
            let cell := add(self, shl(1, index))
            mstore8(cell, shr(8, value))
            mstore8(add(cell, 1), value)
        }
    }

    /// @dev The contents of `data` as a table.
    function over(bytes memory data) internal pure returns (Table result) {
        assembly ("memory-safe") {
            result := add(data, 32)
        }
    }

    function shortAt(bytes calldata data, uint256 index) internal pure returns (uint256 value) {
        assembly ("memory-safe") {
            value := shr(240, calldataload(add(data.offset, shl(1, index))))
        }
    }

    function longAt(bytes calldata data, uint256 index) internal pure returns (uint256 value) {
        assembly ("memory-safe") {
            value := shr(224, calldataload(add(data.offset, shl(2, index))))
        }
    }
}
