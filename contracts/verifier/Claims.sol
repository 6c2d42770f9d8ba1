// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {Challenges} from "./Challenges.sol";
import {Circuit, read} from "./Circuit.sol";
import {R, inverse, minus, plus, times} from "./Field.sol";
import {scalarAt} from "./Transcript.sol";
import {CELLS, PLACE, PRODUCTS, ValueArray, Values, ZERO_CHECK} from "./Values.sol";

/// @title Adds up a circuit's lists of terms
/// @author The Covey authors
/// @notice The records are those that prover/circuit/encoding.py writes.
/// @dev Every unchecked sum here is of offsets and counts, or of at most five reduced scalars.
library Claims {
    uint256 private constant _ROW_BITS = 8;
    uint256 private constant _NUMBER = 4; // the bytes of an offset or a size
    uint256 private constant _PAIR = 4; // a factor and its shift, or a block and its weight
    // A product's record gives its variables, then these.
    uint256 private constant _FACTOR_COUNT = 1;
    uint256 private constant _FACTORS = 2;
    // A public vector's record gives its width, then these.
    uint256 private constant _IN_OUTPUTS = 1;
    uint256 private constant _OFFSET = 2;
    uint256 private constant _SIZE = 6;
    uint256 private constant _FIRST_BIT = 10;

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
                uint256 end = record + _FACTORS + _PAIR * read(record + _FACTOR_COUNT, 1);
                (uint256 shifted, uint256 shifts) = (weight, weight);
                for (record += _FACTORS; record < end; record += _PAIR) {
                    uint256 shift = values.named(record + PLACE);
                    shifted = times(shifted, scalarAt(factors, read(record, PLACE)) + shift);
                    shifts = times(shifts, shift);
                }
                total = minus(total + shifted, shifts);
            }
            return times(total, minus(1, challenges.t));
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
                uint256 width = read(record, 1);
                if (width != 0) {
                    uint256 vector =
                        (read(record + _IN_OUTPUTS, 1) == 1 ? outputs : circuit.constants) +
                            read(record + _OFFSET, _NUMBER);
                    uint256 ratio = values.get(ZERO_CHECK + 2 * read(record + _FIRST_BIT, 1) + 1);
                    value = times(
                        value,
                        _evaluateVector(vector, width, read(record + _SIZE, _NUMBER), ratio)
                    );
                    record += _FIRST_BIT;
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
                record = parts + 1 + _PAIR * read(parts, 1);
                uint256 blocks = 0;
                for (++parts; parts < record; parts += _PAIR) {
                    blocks = plus(blocks, times(values.named(parts), values.named(parts + PLACE)));
                }
                total = plus(total, times(value, blocks));
            }
            for (; record < circuit.columns; record += _NUMBER) {
                uint256 value;
                (value, record) = values.product(record);
                uint256 table = circuit.constants + read(record, _NUMBER);
                total = minus(total, times(value, _countWeight(challenges, table)));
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

    /// @dev The weight of a table's counts: the coefficients of N in `N(beta) / prod(beta + key)`.
    function _countWeight(
        Challenges memory challenges,
        uint256 table
    ) private view returns (uint256) {
        uint256 denominator = 1;
        unchecked {
            uint256 first = R + challenges.beta - 256 * read(table, 1);
            for (uint256 row = 0; row < 256; row += 8) {
                denominator = _timesEightRows(denominator, first + row, table + row);
            }
        }
        return
            times(
                challenges.values.from(CELLS).atPowers(_ROW_BITS, challenges.beta),
                inverse(denominator)
            );
    }

    /// @dev Multiplies in eight rows. It is unrolled, since a loop would cost more than a row.
    function _timesEightRows(
        uint256 product,
        uint256 first,
        uint256 outputs
    ) private pure returns (uint256 result) {
        assembly ("memory-safe") {
            let word := calldataload(outputs)
            result := mulmod(product, add(first, shl(8, byte(0, word))), R)
            result := mulmod(result, add(add(first, 1), shl(8, byte(1, word))), R)
            result := mulmod(result, add(add(first, 2), shl(8, byte(2, word))), R)
            result := mulmod(result, add(add(first, 3), shl(8, byte(3, word))), R)
            result := mulmod(result, add(add(first, 4), shl(8, byte(4, word))), R)
            result := mulmod(result, add(add(first, 5), shl(8, byte(5, word))), R)
            result := mulmod(result, add(add(first, 6), shl(8, byte(6, word))), R)
            result := mulmod(result, add(add(first, 7), shl(8, byte(7, word))), R)
        }
    }
}
