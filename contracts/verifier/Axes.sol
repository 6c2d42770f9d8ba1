// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {read} from "./Circuit.sol";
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

    /// @dev A direct axis's sum, bit by bit: `whole` is over all values, `below` over live ones.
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

    /// @dev A window of one tap and stride 1 gives value t to place `t + offset`. So it takes the
    /// steps of `_directSum`, with one sum for each carry of that addition.
    function _shiftedSum(
        Values values,
        uint256 record,
        uint256 offset
    ) private pure returns (uint256) {
        unchecked {
            uint256 places = _size(record + _CELLS);
            if (offset >= places) return 0;
            uint256 last = _size(record + _OUTER);
            last = (last < places - offset ? last : places - offset) - 1;
            uint256[4] memory sums = [uint256(1), 0, 1, 0]; // `whole`, then `below`, by carry
            uint256 bits = read(record + _OUTER + _RUN_BITS, 1);
            if (bits < read(record + _CELLS + _RUN_BITS, 1)) {
                bits = read(record + _CELLS + _RUN_BITS, 1);
            }
            for (uint256 bit = 0; bit < bits; ++bit) {
                _addBit(sums, values, record, bit, (offset >> bit) & 1, (last >> bit) & 1);
            }
            return sums[2] % R;
        }
    }

    function _addBit(
        uint256[4] memory sums,
        Values values,
        uint256 record,
        uint256 bit,
        uint256 offsetBit,
        uint256 lastBit
    ) private pure {
        (uint256 zero, uint256 one) = _pair(values, record + _OUTER, bit);
        (uint256 even, uint256 odd) = _pair(values, record + _CELLS, bit);
        assembly ("memory-safe") {
            // Adds 0, 1 or 2 to the carry of the two sums at `from`, and weighs the place's bit.
            function move(from, added, evenWeight, oddWeight) -> plain, carried {
                let first := mload(from)
                let second := mload(add(from, 0x20))
                switch added
                case 1 {
                    plain := mulmod(first, oddWeight, R)
                    carried := mulmod(second, evenWeight, R)
                }
                default {
                    let both := add(mulmod(first, evenWeight, R), mulmod(second, oddWeight, R))
                    plain := mul(both, iszero(added))
                    carried := sub(both, plain)
                }
            }
            // `sum` becomes `zero` times what a bit of 0 moves from `from`, plus `one` times what
            // a bit of 1 moves from `sum` itself.
            function update(sum, from, added, zeroWeight, oneWeight, evenWeight, oddWeight) {
                let plain, carried := move(sum, add(added, 1), evenWeight, oddWeight)
                let plainZero, carriedZero := move(from, added, evenWeight, oddWeight)
                mstore(sum, add(mulmod(plainZero, zeroWeight, R), mulmod(plain, oneWeight, R)))
                carried := add(mulmod(carriedZero, zeroWeight, R), mulmod(carried, oneWeight, R))
                mstore(add(sum, 0x20), carried)
            }
            let below := add(sums, 0x40)
            // Under a 1 of the last value, a 0 frees all lower bits; under a 0, there is no 1.
            let source := sub(below, shl(6, lastBit))
            update(below, source, offsetBit, zero, mul(one, lastBit), even, odd)
            update(sums, sums, offsetBit, zero, one, even, odd)
        }
    }

    /// @dev The weights of one bit of a run. Past the run's own bits, only 0 has any.
    function _pair(
        Values values,
        uint256 run,
        uint256 bit
    ) private pure returns (uint256, uint256) {
        unchecked {
            if (bit >= read(run + _RUN_BITS, 1)) return (1, 0);
            Values pair = values.from(2 * (read(run, 1) + bit));
            return (pair.get(0), pair.get(1));
        }
    }

    function _windowSum(Values values, uint256 record) private pure returns (uint256 sum) {
        int256 place = int32(uint32(read(record + _OFFSET, 4)));
        if (place >= 0 && _size(record + _TAPS) == 1 && read(record + _STRIDE, 2) == 1) {
            return _shiftedSum(values, record, uint256(place));
        }
        uint256 scratch;
        assembly ("memory-safe") {
            scratch := mload(0x40)
        }
        unchecked {
            Values outer = _weights(values, record + _OUTER);
            Values cells = _weights(values, record + _CELLS);
            Values taps = _weights(values, record + _TAPS);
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
