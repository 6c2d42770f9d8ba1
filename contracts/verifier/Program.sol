// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {Axes} from "./Axes.sol";
import {Circuit, List, read} from "./Circuit.sol";
// The assembly uses R, which solhint does not see.
// solhint-disable-next-line no-unused-import
import {R} from "./Field.sol";
import {Values} from "./Values.sol";

/// @title Runs a circuit's program: one value for each record, from the values before it
/// @author The Covey authors
/// @notice The records are those that prover/circuit/encoding.py writes.
/// @dev Every unchecked sum here is of offsets and counts, which are far below 2^64.
library Program {
    // A vector's record starts with the place of the point to evaluate it at.
    uint256 private constant _WIDTH = 2;
    uint256 private constant _IN_OUTPUTS = 3;
    uint256 private constant _OFFSET = 4;
    uint256 private constant _SIZE = 8;
    uint256 private constant _VECTOR_RECORD = 12;

    uint256 private constant _TERM_RECORD = 6;

    /// @param next The first of the `values` that is not an input.
    /// @param outputs The calldata offset of the statement's outputs.
    function run(Circuit circuit, Values values, Values next, uint256 outputs) internal pure {
        next = _pushConstants(next, circuit.list(List.Constants), circuit.list(List.Vectors));
        next = _pushVectors(next, values, circuit, outputs);
        uint256 wholeAxes = circuit.list(List.WholeAxes);
        next = Axes.pushCutAxes(next, values, circuit.list(List.CutAxes), wholeAxes);
        next = Axes.pushWholeAxes(next, values, wholeAxes, circuit.list(List.Windows));
        next = Axes.pushWindows(next, values, circuit.list(List.Windows), circuit.list(List.Sums));
        _pushSums(next, values, circuit.list(List.Sums), circuit.list(List.Data));
    }

    /// @dev A constant's first byte is how many bits it lacks of a word, plus 1 if it is negative.
    function _pushConstants(
        Values next,
        uint256 record,
        uint256 end
    ) private pure returns (Values) {
        if (record == end) return next;
        assembly ("memory-safe") {
            for {} lt(record, end) { next := add(next, 0x20) } {
                let head := byte(0, calldataload(record))
                let value := shr(and(head, 0xf8), calldataload(add(record, 1)))
                if and(head, 1) { value := sub(R, value) }
                mstore(next, value)
                record := sub(add(record, 33), shr(3, head))
            }
        }
        return next;
    }

    function _pushVectors(
        Values next,
        Values values,
        Circuit circuit,
        uint256 outputs
    ) private pure returns (Values) {
        unchecked {
            uint256 end = circuit.list(List.CutAxes);
            for (uint256 at = circuit.list(List.Vectors); at < end; at += _VECTOR_RECORD) {
                uint256 vector = read(at + _IN_OUTPUTS, 1) == 1 ? outputs : circuit.list(List.Data);
                vector += read(at + _OFFSET, 4);
                uint256 x = values.get(read(at, _WIDTH));
                next = next.push(_evaluate(vector, read(at + _WIDTH, 1), read(at + _SIZE, 4), x));
            }
            return next;
        }
    }

    /// @dev A term is the places of three values to multiply. Its top bit continues its sum.
    function _pushSums(Values next, Values values, uint256 record, uint256 end) private pure {
        if (record == end) return;
        uint256 bases = values.threePlaces();
        assembly ("memory-safe") {
            function at(shifted) -> value {
                value := mload(and(shifted, 0xfffe0))
            }
            for {} lt(record, end) { next := add(next, 0x20) } {
                let word := add(calldataload(record), bases)
                let sum := mulmod(at(shr(235, word)), at(shr(219, word)), R)
                sum := mulmod(at(shr(203, word)), sum, R)
                for { record := add(record, _TERM_RECORD) } shr(255, word) {} {
                    word := add(calldataload(record), bases)
                    let two := mulmod(at(shr(235, word)), at(shr(219, word)), R)
                    sum := addmod(mulmod(at(shr(203, word)), two, R), sum, R)
                    record := add(record, _TERM_RECORD)
                }
                mstore(next, sum)
            }
        }
    }

    /// @dev Horner's rule over `size` big-endian numbers of `width` bytes, at most 31.
    function _evaluate(
        uint256 vector,
        uint256 width,
        uint256 size,
        uint256 x
    ) private pure returns (uint256 sum) {
        if (size == 0) return 0;
        assembly ("memory-safe") {
            let cursor := add(vector, mul(width, size))
            // Single bytes go sixteen to a load, which spares most of the loop's own gas.
            if eq(width, 1) {
                for { let limit := add(vector, 15) } gt(cursor, limit) {} {
                    cursor := sub(cursor, 16)
                    let word := calldataload(cursor)
                    sum := add(mulmod(add(mulmod(sum, x, R), byte(15, word)), x, R), byte(14, word))
                    sum := add(mulmod(add(mulmod(sum, x, R), byte(13, word)), x, R), byte(12, word))
                    sum := add(mulmod(add(mulmod(sum, x, R), byte(11, word)), x, R), byte(10, word))
                    sum := add(mulmod(add(mulmod(sum, x, R), byte(9, word)), x, R), byte(8, word))
                    sum := add(mulmod(add(mulmod(sum, x, R), byte(7, word)), x, R), byte(6, word))
                    sum := add(mulmod(add(mulmod(sum, x, R), byte(5, word)), x, R), byte(4, word))
                    sum := add(mulmod(add(mulmod(sum, x, R), byte(3, word)), x, R), byte(2, word))
                    sum := add(mulmod(add(mulmod(sum, x, R), byte(1, word)), x, R), byte(0, word))
                }
            }
            for { let surplus := sub(256, shl(3, width)) } gt(cursor, vector) {} {
                cursor := sub(cursor, width)
                sum := add(mulmod(sum, x, R), shr(surplus, calldataload(cursor)))
            }
        }
    }
}
