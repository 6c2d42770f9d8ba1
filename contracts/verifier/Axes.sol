// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {read} from "./Circuit.sol";
// The assembly uses R, which solhint does not see.
// solhint-disable-next-line no-unused-import
import {R, plus, times} from "./Field.sol";
import {Values} from "./Values.sol";

/// @title The inner product of the weights that reach an axis with its places' own weights
/// @author The Covey authors
/// @notice A record says whether the axis is direct, then gives the runs of its index and of its
/// cells. A window adds its taps' run, its stride and its offset. A run is the number of its first
/// pair, its bits and its size.
/// @dev Every unchecked sum here is of offsets and counts, which are far below 2^64.
library Axes {
    uint256 private constant _RUN_BITS = 1;
    uint256 private constant _RUN_SIZE = 2;
    uint256 private constant _OUTER = 1;
    uint256 private constant _CELLS = 7;
    uint256 private constant _TAPS = 13;
    uint256 private constant _STRIDE = 19;
    uint256 private constant _OFFSET = 21;
    uint256 private constant _WINDOW_RECORD = 25;

    /// @dev Writes the sum of each record before `end` from `next` on, and returns what follows.
    function pushSums(
        Values values,
        Values next,
        uint256 record,
        uint256 end
    ) internal pure returns (Values) {
        unchecked {
            while (record < end) {
                bool direct = read(record, 1) == 1;
                next = next.push(direct ? _directSum(values, record) : _windowSum(values, record));
                record += direct ? _TAPS : _WINDOW_RECORD;
            }
            return next;
        }
    }

    /// @dev From the lowest bit up: `whole` sums over all values, `below` over the live ones.
    function _directSum(Values values, uint256 record) private pure returns (uint256 below) {
        assembly ("memory-safe") {
            // Bytes 3 to 6 are the index's size, and byte 8 the cells' bits.
            let word := calldataload(record)
            let outer := add(values, shl(6, byte(_OUTER, word)))
            let cell := add(values, shl(6, byte(_CELLS, word)))
            let end := add(cell, shl(6, byte(8, word)))
            let last := sub(and(shr(200, word), 0xffffffff), 1)
            below := 1
            // While the last value's bits are ones, `below` is `whole`.
            for {} and(last, 1) {} {
                let one := mulmod(mload(add(outer, 0x20)), mload(add(cell, 0x20)), R)
                below := mulmod(add(mulmod(mload(outer), mload(cell), R), one), below, R)
                outer := add(outer, 0x40)
                cell := add(cell, 0x40)
                last := shr(1, last)
            }
            for {
                let whole := below
            } last {} {
                let zero := mulmod(mload(outer), mload(cell), R)
                let one := mulmod(mload(add(outer, 0x20)), mload(add(cell, 0x20)), R)
                switch and(last, 1)
                case 0 {
                    below := mulmod(below, zero, R)
                }
                default {
                    below := addmod(mulmod(whole, zero, R), mulmod(below, one, R), R)
                }
                whole := mulmod(whole, add(zero, one), R)
                outer := add(outer, 0x40)
                cell := add(cell, 0x40)
                last := shr(1, last)
            }
            // The axis may have more bits than its index, and those are zero.
            for {} lt(cell, end) {} {
                below := mulmod(below, mload(cell), R)
                cell := add(cell, 0x40)
            }
        }
    }

    function _windowSum(Values values, uint256 record) private pure returns (uint256 sum) {
        uint256 scratch;
        assembly ("memory-safe") {
            scratch := mload(0x40)
        }
        unchecked {
            Values outer = _weights(values, record + _OUTER);
            Values cells = _weights(values, record + _CELLS);
            Values taps = _weights(values, record + _TAPS);
            int256 place = int32(uint32(read(record + _OFFSET, 4)));
            for (uint256 step = 0; step < _size(record + _OUTER); ++step) {
                sum = plus(sum, times(outer.get(step), _underWindow(record, taps, cells, place)));
                place += int256(read(record + _STRIDE, 2));
            }
        }
        // The three tables are done with, and memory's price grows with its square.
        assembly ("memory-safe") {
            mstore(0x40, scratch)
        }
    }

    /// @dev The taps' weights times the cells' from `place` on, as far as those lie on the axis.
    function _underWindow(
        uint256 record,
        Values taps,
        Values cells,
        int256 place
    ) private pure returns (uint256 sum) {
        unchecked {
            int256 first = place < 0 ? -place : int256(0);
            int256 limit = int256(_size(record + _CELLS)) - place;
            if (limit > int256(_size(record + _TAPS))) limit = int256(_size(record + _TAPS));
            assembly ("memory-safe") {
                let toCell := add(sub(cells, taps), shl(5, place))
                let end := add(taps, shl(5, limit))
                for {
                    let tap := add(taps, shl(5, first))
                } slt(tap, end) {
                    tap := add(tap, 0x20)
                } {
                    sum := addmod(sum, mulmod(mload(tap), mload(add(tap, toCell)), R), R)
                }
            }
        }
    }

    function _weights(Values values, uint256 run) private pure returns (Values) {
        unchecked {
            return values.from(2 * read(run, 1)).expand(read(run + _RUN_BITS, 1));
        }
    }

    function _size(uint256 run) private pure returns (uint256) {
        unchecked {
            return read(run + _RUN_SIZE, 4);
        }
    }
}
