// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

// The assembly uses R, which solhint does not see.
// solhint-disable-next-line no-unused-import
import {R} from "./Field.sol";

/// @dev A place in an array of scalars, as a memory address. Places and lengths come from the
/// circuit, which the caller answers for, so they are not checked against the array's length.
type Values is uint256;

using ValueArray for Values global;

/// @title Arrays of scalars
/// @author The Covey authors
/// @notice Each function that pushes writes from the place given on, and returns the next place.
/// A ratio is what one bit of an index weighs when it is set. When it is not, it weighs 1.
library ValueArray {
    /// @dev The array is not cleared.
    function allocate(uint256 count) internal pure returns (Values self) {
        assembly ("memory-safe") {
            self := mload(0x40)
            mstore(0x40, add(self, shl(5, count)))
        }
    }

    /// @dev Frees an array, and all that was allocated after it.
    function release(Values self) internal pure {
        assembly ("memory-safe") {
            mstore(0x40, self)
        }
    }

    /// @dev The same array, from `place` on.
    function from(Values self, uint256 place) internal pure returns (Values rest) {
        assembly ("memory-safe") {
            rest := add(self, shl(5, place))
        }
    }

    /// @dev Added to a word that starts with three places of 16 bits, this turns them into memory
    /// addresses over 32. The encoder leaves room for an array that starts within 1,024 words.
    function threePlaces(Values self) internal pure returns (uint256 bases) {
        assembly ("memory-safe") {
            bases := shl(208, mul(shr(5, self), 0x000100010001))
        }
    }

    function get(Values self, uint256 place) internal pure returns (uint256 value) {
        assembly ("memory-safe") {
            value := mload(add(self, shl(5, place)))
        }
    }

    function push(Values self, uint256 value) internal pure returns (Values next) {
        assembly ("memory-safe") {
            mstore(self, value)
            next := add(self, 0x20)
        }
    }

    /// @dev Pushes the first `count` values of another array.
    function pushAll(Values self, Values other, uint256 count) internal pure returns (Values next) {
        next = self;
        for (uint256 place = 0; place < count; ++place) next = next.push(other.get(place));
    }

    /// @dev Pushes the `count` scalars at calldata offset `scalars`.
    function pushSent(
        Values self,
        uint256 scalars,
        uint256 count
    ) internal pure returns (Values next) {
        assembly ("memory-safe") {
            calldatacopy(self, scalars, shl(5, count))
            next := add(self, shl(5, count))
        }
    }

    /// @dev Pushes `first`, `first * ratio`, and so on.
    function pushPowers(
        Values self,
        uint256 count,
        uint256 first,
        uint256 ratio
    ) internal pure returns (Values next) {
        if (count == 0) return self;
        assembly ("memory-safe") {
            for { next := add(self, shl(5, count)) } lt(self, next) { self := add(self, 0x20) } {
                mstore(self, first)
                first := mulmod(first, ratio, R)
            }
        }
    }

    /// @dev Pushes the ratios under which value t of an index weighs `x^t`.
    function pushSquares(Values self, uint256 bits, uint256 x) internal pure returns (Values next) {
        if (bits == 0) return self;
        assembly ("memory-safe") {
            for { next := add(self, shl(5, bits)) } lt(self, next) { self := add(self, 0x20) } {
                mstore(self, x)
                x := mulmod(x, x, R)
            }
        }
    }

    /// @dev A new array: entry t is `scale` times the weight of t under these ratios.
    function expand(
        Values ratios,
        uint256 size,
        uint256 scale
    ) internal pure returns (Values entries) {
        entries = allocate(size);
        assembly ("memory-safe") {
            let end := add(entries, shl(5, size))
            mstore(entries, scale)
            // Each bit doubles the entries, and `half` is their length in bytes before that.
            for { let half := 0x20 } lt(add(entries, half), end) { half := shl(1, half) } {
                let last := add(entries, shl(1, half))
                if gt(last, end) { last := end }
                let ratio := mload(ratios)
                for { let entry := add(entries, half) } lt(entry, last) {} {
                    mstore(entry, mulmod(mload(sub(entry, half)), ratio, R))
                    entry := add(entry, 0x20)
                }
                ratios := add(ratios, 0x20)
            }
        }
    }

    /// @dev The sum of the weights under these ratios, over all values of so many bits.
    function total(Values ratios, uint256 bits) internal pure returns (uint256 sum) {
        assembly ("memory-safe") {
            sum := 1
            for { let end := add(ratios, shl(5, bits)) } lt(ratios, end) {} {
                sum := mulmod(add(mload(ratios), 1), sum, R)
                ratios := add(ratios, 0x20)
            }
        }
    }
}
