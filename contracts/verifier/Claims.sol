// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {Challenges} from "./Challenges.sol";
import {Circuit, read} from "./Circuit.sol";
import {R, inverse, minus, plus, times} from "./Field.sol";
import {scalarAt} from "./Transcript.sol";
import {CELLS, PRODUCTS, ValueArray, Values, ZERO_CHECK} from "./Values.sol";

/// @title Adds up a circuit's lists of terms
/// @author The Covey authors
/// @notice The records are those that prover/circuit/encoding.py writes.
/// @dev Every unchecked sum here is of offsets and counts, or of at most five reduced scalars.
library Claims {
    /// @dev What the product sumcheck must have left, given the factors' values at `factors`.
    function products(
        Circuit memory circuit,
        Challenges memory challenges,
        uint256 factors
    ) internal pure returns (uint256 total) {
        unchecked {
            Values values = challenges.values;
            Values zeroCheck = _zeroCheckWeights(values, circuit.variables);
            for (uint256 record = circuit.products; record < circuit.publicTerms;) {
                uint256 weight;
                (weight, record) = values.product(record);
                weight = times(weight, zeroCheck.get(read(record, 1)));
                uint256 end = record + 2 + 4 * read(record + 1, 1);
                (uint256 shifted, uint256 shifts) = (weight, weight);
                for (record += 2; record < end; record += 4) {
                    uint256 shift = values.named(record + 2);
                    shifted = times(shifted, scalarAt(factors, read(record, 2)) + shift);
                    shifts = times(shifts, shift);
                }
                total = minus(total + shifted, shifts);
            }
            return times(total, minus(1, challenges.masking));
        }
    }

    /// @dev The part of the linear claim that public vectors and the readings' constants make up.
    function publicTotal(
        Circuit memory circuit,
        Values values,
        uint256 outputs
    ) internal pure returns (uint256 total) {
        unchecked {
            for (uint256 record = circuit.publicTerms; record < circuit.cellTerms; ++record) {
                uint256 value;
                (value, record) = values.product(record);
                // A vector is its width, where it lies, its offset, its size and its first bit.
                uint256 width = read(record, 1);
                if (width != 0) {
                    uint256 vector =
                        (read(record + 1, 1) == 1 ? outputs : circuit.constants) +
                            read(record + 2, 4);
                    uint256 ratio = values.get(ZERO_CHECK + 2 * read(record + 10, 1) + 1);
                    value = times(
                        value,
                        _evaluateVector(vector, width, read(record + 6, 4), ratio)
                    );
                    record += 10;
                }
                total = plus(total, value);
            }
        }
    }

    /// @dev The linear claim's weights, extended to the cell point.
    function cellWeight(
        Circuit memory circuit,
        Challenges memory challenges
    ) internal view returns (uint256 total) {
        unchecked {
            Values values = challenges.values;
            uint256 record = circuit.cellTerms;
            for (uint256 last = circuit.tableSums; record < last;) {
                (uint256 value, uint256 parts) = values.product(record);
                record = parts + 1 + 4 * read(parts, 1);
                uint256 blocks = 0;
                for (++parts; parts < record; parts += 4) {
                    blocks = plus(blocks, times(values.named(parts), values.named(parts + 2)));
                }
                total = plus(total, times(value, blocks));
            }
            for (; record < circuit.columns; record += 4) {
                uint256 value;
                (value, record) = values.product(record);
                total = minus(
                    total,
                    times(value, _countWeight(challenges, circuit.constants + read(record, 4)))
                );
            }
        }
    }

    /// @dev Entry k extends rho^x, for x of k bits, to the product point.
    function _zeroCheckWeights(
        Values values,
        uint256 variables
    ) private pure returns (Values weights) {
        unchecked {
            weights = ValueArray.allocate(variables + 1);
            (Values next, uint256 prefix) = (weights.push(1), 1);
            for (; variables != 0; --variables) {
                uint256 atOne = times(values.get(ZERO_CHECK + 1), values.get(PRODUCTS + 1));
                prefix = times(prefix, values.get(PRODUCTS) + atOne);
                next = next.push(prefix);
                values = values.from(2);
            }
        }
    }

    /// @dev Horner's rule over `size` big-endian numbers of `width` bytes, at most 16.
    function _evaluateVector(
        uint256 vector,
        uint256 width,
        uint256 size,
        uint256 x
    ) private pure returns (uint256 sum) {
        assembly ("memory-safe") {
            let cursor := add(vector, mul(width, size))
            // Single bytes go eight to a load, which spares most of the loop's own gas.
            for {
                let limit := add(vector, 7)
            } and(eq(width, 1), gt(cursor, limit)) {} {
                cursor := sub(cursor, 8)
                let word := calldataload(cursor)
                sum := add(mulmod(add(mulmod(sum, x, R), byte(7, word)), x, R), byte(6, word))
                sum := add(mulmod(add(mulmod(sum, x, R), byte(5, word)), x, R), byte(4, word))
                sum := add(mulmod(add(mulmod(sum, x, R), byte(3, word)), x, R), byte(2, word))
                sum := add(mulmod(add(mulmod(sum, x, R), byte(1, word)), x, R), byte(0, word))
            }
            for {
                let surplus := sub(256, shl(3, width))
            } gt(cursor, vector) {} {
                cursor := sub(cursor, width)
                sum := add(mulmod(sum, x, R), shr(surplus, calldataload(cursor)))
            }
        }
    }

    /// @dev The sum over a table's rows t of eq(cell point, t) / (beta + key(t)), as one fraction.
    function _countWeight(
        Challenges memory challenges,
        uint256 table
    ) private view returns (uint256) {
        Values low = challenges.values.from(CELLS).expand(5);
        Values high = challenges.values.from(CELLS + 10).expand(3);
        (uint256 numerator, uint256 denominator) = (0, 1);
        unchecked {
            uint256 first = R + challenges.beta - 256 * read(table, 1);
            for (uint256 row = 0; row < 256; row += 32) {
                (uint256 above, uint256 below) = _thirtyTwoRows(low, first + row, table + row);
                numerator =
                    times(numerator, below) + times(times(above, high.get(row / 32)), denominator);
                denominator = times(denominator, below);
            }
        }
        return times(numerator, inverse(denominator));
    }

    /// @dev Two rows to a turn of the loop, whose own gas is about a row's.
    function _thirtyTwoRows(
        Values weights,
        uint256 first,
        uint256 outputs
    ) private pure returns (uint256 above, uint256 below) {
        assembly ("memory-safe") {
            below := 1
            for {
                let end := add(weights, 0x400)
            } lt(weights, end) {} {
                let divisor := add(first, shl(8, byte(0, calldataload(outputs))))
                above := add(mulmod(above, divisor, R), mulmod(mload(weights), below, R))
                below := mulmod(below, divisor, R)
                divisor := add(add(first, 1), shl(8, byte(1, calldataload(outputs))))
                above := add(mulmod(above, divisor, R), mulmod(mload(add(weights, 0x20)), below, R))
                below := mulmod(below, divisor, R)
                first := add(first, 2)
                outputs := add(outputs, 2)
                weights := add(weights, 0x40)
            }
        }
    }
}
