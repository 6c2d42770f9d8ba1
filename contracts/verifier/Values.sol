// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

// The assembly uses R, which solhint does not see.
// solhint-disable-next-line no-unused-import
import {R} from "./Field.sol";

/// @dev A place in the verifier's one array of scalars, as a memory address. Places come from the
/// circuit, which the caller answers for, so they are not checked against the array's length.
type Values is uint256;

using ValueArray for Values global;

// The bytes in which a record names a place.
uint256 constant PLACE = 2;

// The array starts with pairs: the weights of one bit of an index, for its values 0 and 1. Each
// source of weights has 32 pairs. The relations' and the factors' weights follow.
uint256 constant ONES = 0;
uint256 constant DOUBLING = 64;
uint256 constant ZERO_CHECK = 128;
uint256 constant PRODUCTS = 192;
uint256 constant CELLS = 256;
uint256 constant WEIGHTS = 320;

/// @title An array of scalars that a circuit's records point into
/// @author The Covey authors
library ValueArray {
    function allocate(uint256 count) internal pure returns (Values self) {
        uint256[] memory array = new uint256[](count);
        assembly ("memory-safe") {
            self := add(array, 0x20)
        }
    }

    /// @dev The same array, from `place` on.
    function from(Values self, uint256 place) internal pure returns (Values rest) {
        assembly ("memory-safe") {
            rest := add(self, shl(5, place))
        }
    }

    function get(Values self, uint256 place) internal pure returns (uint256 value) {
        assembly ("memory-safe") {
            value := mload(add(self, shl(5, place)))
        }
    }

    /// @dev Sets the first value, and returns the array after it.
    function push(Values self, uint256 value) internal pure returns (Values rest) {
        assembly ("memory-safe") {
            mstore(self, value)
            rest := add(self, 0x20)
        }
    }

    /// @dev The value whose place is the two bytes at calldata offset `record`.
    function named(Values self, uint256 record) internal pure returns (uint256 value) {
        assembly ("memory-safe") {
            value := mload(add(self, shl(5, shr(240, calldataload(record)))))
        }
    }

    /// @dev The product of the values that a count and that many places name, and where they end.
    function product(
        Values self,
        uint256 record
    ) internal pure returns (uint256 value, uint256 end) {
        assembly ("memory-safe") {
            end := add(add(record, 1), shl(1, byte(0, calldataload(record))))
            value := mload(add(self, shl(5, shr(240, calldataload(add(record, 1))))))
            for {
                record := add(record, 3)
            } lt(record, end) {
                record := add(record, 2)
            } {
                value := mulmod(value, mload(add(self, shl(5, shr(240, calldataload(record))))), R)
            }
        }
    }

    /// @dev Writes the pairs that make value t of an index weigh ratio^t.
    function setSquares(Values self, uint256 bits, uint256 ratio) internal pure {
        assembly ("memory-safe") {
            for {
                let end := add(self, shl(6, bits))
            } lt(self, end) {
                self := add(self, 0x40)
            } {
                mstore(self, 1)
                mstore(add(self, 0x20), ratio)
                ratio := mulmod(ratio, ratio, R)
            }
        }
    }

    /// @dev The sum of z^t times the product of the pairs' weights for the bits of t.
    function atPowers(Values self, uint256 bits, uint256 z) internal pure returns (uint256 value) {
        assembly ("memory-safe") {
            value := 1
            for {
                let end := add(self, shl(6, bits))
            } lt(self, end) {
                self := add(self, 0x40)
            } {
                value := mulmod(value, add(mload(self), mulmod(mload(add(self, 0x20)), z, R)), R)
                z := mulmod(z, z, R)
            }
        }
    }

    /// @dev A new array: entry t is the product of the pairs' weights for the bits of t.
    function expand(Values self, uint256 bits) internal pure returns (Values entries) {
        assembly ("memory-safe") {
            entries := mload(0x40)
            let end := add(entries, shl(bits, 0x20))
            mstore(0x40, end)
            mstore(entries, 1)
            // Each bit doubles the table; `half` is its length in bytes before that.
            for {
                let half := 0x20
            } lt(add(entries, half), end) {
                half := shl(1, half)
            } {
                for {
                    let cursor := add(entries, half)
                } gt(cursor, entries) {} {
                    cursor := sub(cursor, 0x20)
                    mstore(add(cursor, half), mulmod(mload(cursor), mload(add(self, 0x20)), R))
                    mstore(cursor, mulmod(mload(cursor), mload(self), R))
                }
                self := add(self, 0x40)
            }
        }
    }
}
