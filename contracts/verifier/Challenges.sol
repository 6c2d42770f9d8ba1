// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {Circuit} from "./Circuit.sol";
import {R, get, plus, read, set, times} from "./Field.sol";

/// @dev `pairs` holds, for each bit of each source, the weights of the bit's values 0 and 1.
/// `weights` holds the relations' and then the factors'. `axisSums` is a cache.
struct Challenges {
    uint256 beta;
    uint256 masking;
    uint256 claimWeight;
    uint256[] scalars;
    uint256[] weights;
    uint256[] axisSums;
    uint256[] pairs;
}

using Weighing for Challenges global;

// The first pair of each source of weights.
uint256 constant ONES = 0;
uint256 constant DOUBLING = 32;
uint256 constant ZERO_CHECK = 64;
uint256 constant PRODUCTS = 96;
uint256 constant CELLS = 128;
uint256 constant PAIRS = 160;

/// @title The weights that the challenges give to indices, axes and blocks of cells
/// @author The Covey authors
/// @notice The twin of prover/proof/claims.py.
/// @dev Every unchecked sum here is of offsets and counts, which are far below 2^64.
library Weighing {
    uint256 private constant _SCALAR_RECORD = 34;
    uint256 private constant _AXIS_RECORD = 25;
    uint256 private constant _DOUBLING_BITS = 7;

    /// @dev `multipliers` is the calldata offset of the model's.
    function start(
        Circuit memory circuit,
        uint256 multipliers,
        uint256 beta
    ) internal pure returns (Challenges memory self) {
        unchecked {
            self.beta = beta;
            self.weights = new uint256[](circuit.relationCount + circuit.factorCount);
            self.axisSums = new uint256[]((circuit.factors - circuit.axes) / _AXIS_RECORD);
            self.pairs = new uint256[](2 * PAIRS);
            self.setSquares(ONES, circuit.addressBits, 1);
            self.setSquares(DOUBLING, _DOUBLING_BITS, 2);

            uint256[] memory scalars = new uint256[](
                (circuit.axes - circuit.scalars) / _SCALAR_RECORD
            );
            uint256 record = circuit.scalars;
            for (uint256 place = 0; place < scalars.length; ++place) {
                uint256 value = read(record, 32);
                uint256 variable = read(record + 32, 2);
                if (variable != 0) {
                    value = times(
                        value,
                        variable == 1 ? beta : read(multipliers + 4 * (variable - 2), 4)
                    );
                }
                set(scalars, place, value);
                record += _SCALAR_RECORD;
            }
            self.scalars = scalars;
        }
    }

    /// @dev Makes value t of an index weigh ratio^t.
    function setSquares(
        Challenges memory self,
        uint256 source,
        uint256 bits,
        uint256 ratio
    ) internal pure {
        uint256 pair = self.pairAt(source);
        assembly ("memory-safe") {
            for {
                let end := add(pair, shl(6, bits))
            } lt(pair, end) {
                pair := add(pair, 0x40)
            } {
                mstore(pair, 1)
                mstore(add(pair, 0x20), ratio)
                ratio := mulmod(ratio, ratio, R)
            }
        }
    }

    function setCoordinate(Challenges memory self, uint256 number, uint256 value) internal pure {
        uint256 pair = self.pairAt(number);
        assembly ("memory-safe") {
            mstore(pair, addmod(1, sub(R, value), R))
            mstore(add(pair, 0x20), value)
        }
    }

    /// @dev A pair's weight for the value 1: a point's coordinate, or a power of a ratio.
    function coordinate(Challenges memory self, uint256 number) internal pure returns (uint256) {
        unchecked {
            return get(self.pairs, 2 * number + 1);
        }
    }

    function pairAt(Challenges memory self, uint256 index) internal pure returns (uint256 pointer) {
        uint256[] memory pairs = self.pairs;
        assembly ("memory-safe") {
            pointer := add(add(pairs, 0x20), shl(6, index))
        }
    }

    /// @dev The cell point's weight for the block of 2^bits cells at `cell`.
    function selector(
        Challenges memory self,
        Circuit memory circuit,
        uint256 cell,
        uint256 bits
    ) internal pure returns (uint256 weight) {
        uint256 pair = self.pairAt(CELLS);
        uint256 addressBits = circuit.addressBits;
        assembly ("memory-safe") {
            let end := add(pair, shl(6, addressBits))
            // The next bit of the address stands at 0x20, where it picks the pair's second word.
            cell := shl(5, shr(bits, cell))
            weight := 1
            for {
                pair := add(pair, shl(6, bits))
            } lt(pair, end) {
                pair := add(pair, 0x40)
            } {
                weight := mulmod(weight, mload(add(pair, and(cell, 0x20))), R)
                cell := shr(1, cell)
            }
        }
    }

    /// @dev The inner product of the weights that reach an axis with its places' own weights.
    function axisSum(
        Challenges memory self,
        Circuit memory circuit,
        uint256 number
    ) internal pure returns (uint256 sum) {
        sum = get(self.axisSums, number);
        if (sum != 0) return sum;
        // A record is three runs (outer, inner, cells), whether it is direct, stride and offset.
        unchecked {
            uint256 record = circuit.axes + number * _AXIS_RECORD;
            sum = read(record + 18, 1) == 1 ? _directSum(self, record) : _slidingSum(self, record);
        }
        set(self.axisSums, number, sum);
    }

    /// @dev Entry t is the product of the pairs' weights for the bits of t.
    function expand(
        Challenges memory self,
        uint256 firstPair,
        uint256 bits
    ) internal pure returns (uint256[] memory entries) {
        entries = new uint256[](1 << bits);
        uint256 pair = self.pairAt(firstPair);
        assembly ("memory-safe") {
            let first := add(entries, 0x20)
            mstore(first, 1)
            // Each bit doubles the table; `half` is its length in bytes before that.
            for {
                let half := 0x20
            } lt(half, shl(bits, 0x20)) {
                half := shl(1, half)
            } {
                for {
                    let cursor := first
                } lt(cursor, add(first, half)) {
                    cursor := add(cursor, 0x20)
                } {
                    let entry := mload(cursor)
                    mstore(cursor, mulmod(entry, mload(pair), R))
                    mstore(add(cursor, half), mulmod(entry, mload(add(pair, 0x20)), R))
                }
                pair := add(pair, 0x40)
            }
        }
    }

    /// @dev From the lowest bit up: `whole` sums over every value, `below` over those under the size.
    function _directSum(
        Challenges memory self,
        uint256 record
    ) private pure returns (uint256 below) {
        uint256 pairs = self.pairAt(0);
        assembly ("memory-safe") {
            let word := calldataload(record)
            let outer := add(pairs, shl(6, byte(0, word)))
            let cell := add(pairs, shl(6, byte(12, word)))
            let end := add(cell, shl(6, byte(1, word)))
            let last := sub(and(shr(208, word), 0xffffffff), 1)
            below := 1
            // While the last value's bits are ones, `below` is `whole`.
            for {} and(last, 1) {
                last := shr(1, last)
            } {
                let one := mulmod(mload(add(outer, 0x20)), mload(add(cell, 0x20)), R)
                below := mulmod(below, add(mulmod(mload(outer), mload(cell), R), one), R)
                outer := add(outer, 0x40)
                cell := add(cell, 0x40)
            }
            for {
                let whole := below
            } last {
                last := shr(1, last)
            } {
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
            }
            // The axis may have more bits than its index, and those are zero.
            for {
                end := add(end, shl(6, sub(byte(13, word), byte(1, word))))
            } lt(cell, end) {
                cell := add(cell, 0x40)
            } {
                below := mulmod(below, mload(cell), R)
            }
        }
    }

    function _slidingSum(
        Challenges memory self,
        uint256 record
    ) private pure returns (uint256 sum) {
        uint256 scratch = _freeMemory();
        uint256[] memory outer = _runWeights(self, record);
        unchecked {
            uint256[] memory inner = _runWeights(self, record + 6);
            uint256[] memory cells = _runWeights(self, record + 12);
            uint256 stride = read(record + 19, 2);
            // A negative place wraps around to a large one, and so falls outside too.
            uint256 place = uint256(int256(int32(uint32(read(record + 21, 4)))));
            for (uint256 step = 0; step < outer.length; ++step) {
                sum = plus(sum, times(get(outer, step), _underWindow(inner, cells, place)));
                place += stride;
            }
        }
        // The tables are done with, and memory's price grows with its square.
        assembly ("memory-safe") {
            mstore(0x40, scratch)
        }
    }

    function _underWindow(
        uint256[] memory taps,
        uint256[] memory cells,
        uint256 place
    ) private pure returns (uint256 sum) {
        assembly ("memory-safe") {
            for {
                let tap := mload(taps)
            } tap {
                tap := sub(tap, 1)
            } {
                let cell := add(place, sub(tap, 1))
                if lt(cell, mload(cells)) {
                    let weight := mload(add(add(cells, 0x20), shl(5, cell)))
                    sum := addmod(sum, mulmod(mload(add(taps, shl(5, tap))), weight, R), R)
                }
            }
        }
    }

    /// @dev A run's record is its first pair, its bits and its size.
    function _runWeights(
        Challenges memory self,
        uint256 run
    ) private pure returns (uint256[] memory weights) {
        unchecked {
            weights = self.expand(read(run, 1), read(run + 1, 1));
            uint256 size = read(run + 2, 4);
            assembly ("memory-safe") {
                mstore(weights, size)
            }
        }
    }

    function _freeMemory() private pure returns (uint256 pointer) {
        assembly ("memory-safe") {
            pointer := mload(0x40)
        }
    }
}
