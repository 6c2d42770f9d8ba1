// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {read} from "./Circuit.sol";
// The assembly uses R, which solhint does not see.
// solhint-disable-next-line no-unused-import
import {R, plus, times} from "./Field.sol";
import {Values} from "./Values.sol";

/// @title The inner product of the weights that reach an axis with its places' own weights
/// @author The Covey authors
/// @notice Each function takes the records from calldata offset `record` up to `end`.
/// @dev Every unchecked sum here is of offsets and counts, which are far below 2^64.
library Axes {
    uint256 private constant _WHOLE_RECORD = 8;
    uint256 private constant _CUT_RECORD = 8;

    // A window's record has three spans: each the place of its first ratio, and its size.
    uint256 private constant _SPAN_SIZE = 2;
    uint256 private constant _OUTER = 0;
    uint256 private constant _TAPS = 6;
    uint256 private constant _CELLS = 12;
    uint256 private constant _STRIDE = 18;
    uint256 private constant _OFFSET = 22;
    uint256 private constant _WINDOW_RECORD = 26;

    /// @dev Sums over all values of some bits. A record has the places of a value to multiply by
    /// and of both sides' first ratios, then half the number of bits, and whether that is odd.
    function pushWholeAxes(
        Values next,
        Values values,
        uint256 record,
        uint256 end
    ) internal pure returns (Values) {
        if (record == end) return next;
        uint256 bases = values.threePlaces();
        assembly ("memory-safe") {
            // The sum over both values of one bit.
            function both(left, right) -> sum {
                sum := add(mulmod(mload(left), mload(right), R), 1)
            }
            for {} lt(record, end) { record := add(record, _WHOLE_RECORD) } {
                let word := add(calldataload(record), bases)
                let sum := mload(shl(5, shr(240, word)))
                let left := and(shr(219, word), 0xfffe0)
                let right := and(shr(203, word), 0xfffe0)
                // Two bits at a time spare half of the loop's own gas.
                for { let last := add(left, shl(6, byte(6, word))) } lt(left, last) {} {
                    sum := mulmod(both(left, right), sum, R)
                    sum := mulmod(both(add(left, 0x20), add(right, 0x20)), sum, R)
                    left := add(left, 0x40)
                    right := add(right, 0x40)
                }
                if byte(7, word) { sum := mulmod(both(left, right), sum, R) }
                mstore(next, sum)
                next := add(next, 0x20)
            }
        }
        return next;
    }

    /// @dev Pushes the sum over the values below a size, which is below twice the modulus, and then
    /// the sum over all values of its bits. A record has both sides' first ratios, and the size.
    function pushCutAxes(
        Values next,
        Values values,
        uint256 record,
        uint256 end
    ) internal pure returns (Values) {
        if (record == end) return next;
        assembly ("memory-safe") {
            for {} lt(record, end) { record := add(record, _CUT_RECORD) } {
                let word := calldataload(record)
                let left := add(values, shl(5, shr(240, word)))
                let toRight := sub(add(values, and(shr(219, word), 0xfffe0)), left)
                // Over the bits so far, `whole` sums all values, and `below` those under the size.
                let whole := 1
                let below := 0
                for { let size := and(shr(192, word), 0xffffffff) } size { size := shr(1, size) } {
                    let ratio := mulmod(mload(add(left, toRight)), mload(left), R)
                    // Under a 1 of the size, a 0 frees all lower bits.
                    if and(size, 1) { below := add(mulmod(below, ratio, R), whole) }
                    whole := mulmod(add(ratio, 1), whole, R)
                    left := add(left, 0x20)
                }
                mstore(next, below)
                mstore(add(next, 0x20), whole)
                next := add(next, 0x40)
            }
        }
        return next;
    }

    function pushWindows(
        Values next,
        Values values,
        uint256 record,
        uint256 end
    ) internal pure returns (Values) {
        if (record == end) return next;
        unchecked {
            for (; record < end; record += _WINDOW_RECORD) {
                next = next.push(_windowSum(values, record));
            }
            return next;
        }
    }

    function _windowSum(Values values, uint256 record) private pure returns (uint256 sum) {
        unchecked {
            Values outer = _weights(values, record + _OUTER);
            Values taps = _weights(values, record + _TAPS);
            Values cells = _weights(values, record + _CELLS);
            for (uint256 tap = _size(record + _TAPS); tap != 0;) {
                --tap;
                sum = plus(sum, times(_underTap(record, outer, cells, tap), taps.get(tap)));
            }
            // Memory's price grows with its square.
            outer.release();
        }
    }

    /// @dev The windows' weights times those of the cells under one tap, as far as it finds any.
    function _underTap(
        uint256 record,
        Values outer,
        Values cells,
        uint256 tap
    ) private pure returns (uint256 sum) {
        unchecked {
            int256 place = int32(uint32(read(record + _OFFSET, 4))) + int256(tap);
            uint256 stride = read(record + _STRIDE, 4);
            uint256 first = _windowsBefore(record, -place, stride);
            uint256 limit = _windowsBefore(record, int256(_size(record + _CELLS)) - place, stride);
            assembly ("memory-safe") {
                let end := add(outer, shl(5, limit))
                cells := add(cells, shl(5, add(place, mul(first, stride))))
                stride := shl(5, stride)
                for { outer := add(outer, shl(5, first)) } lt(outer, end) {} {
                    sum := addmod(sum, mulmod(mload(outer), mload(cells), R), R)
                    outer := add(outer, 0x20)
                    cells := add(cells, stride)
                }
            }
        }
    }

    /// @dev How many windows start less than `distance` after the first.
    function _windowsBefore(
        uint256 record,
        int256 distance,
        uint256 stride
    ) private pure returns (uint256) {
        unchecked {
            uint256 count = distance > 0 ? (uint256(distance) + stride - 1) / stride : 0;
            return count < _size(record + _OUTER) ? count : _size(record + _OUTER);
        }
    }

    function _weights(Values values, uint256 span) private pure returns (Values) {
        return values.from(read(span, _SPAN_SIZE)).expand(_size(span), 1);
    }

    function _size(uint256 span) private pure returns (uint256) {
        unchecked {
            return read(span + _SPAN_SIZE, 4);
        }
    }
}
