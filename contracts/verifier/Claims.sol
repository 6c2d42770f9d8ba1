// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {CELLS, Challenges, PRODUCTS, ZERO_CHECK} from "./Challenges.sol";
import {Circuit, ROW_BITS} from "./Circuit.sol";
import {R, get, inverse, minus, plus, read, set, times} from "./Field.sol";

/// @title Evaluates a circuit's lists of terms at the challenges
/// @author The Covey authors
/// @notice The records are those that prover/circuit/encoding.py writes.
/// @dev Every unchecked sum here is of offsets and counts, which are far below 2^64.
library Claims {
    uint256 private constant _TABLE_RECORD = 10;

    function weighRelations(
        Circuit memory circuit,
        Challenges memory challenges,
        uint256 ratio
    ) internal pure {
        uint256 weight = 1;
        for (uint256 relation = 0; relation < circuit.relationCount; ++relation) {
            set(challenges.weights, relation, weight);
            weight = times(weight, ratio);
        }
    }

    /// @dev A factor is zero wherever a variable past its own is set, and at the masking one's 1.
    function weighFactors(Circuit memory circuit, Challenges memory challenges) internal pure {
        unchecked {
            uint256[] memory unset = new uint256[](circuit.variables + 1);
            uint256 suffix = 1;
            for (uint256 next = unset.length; next > 0; --next) {
                suffix = times(suffix, minus(1, challenges.coordinate(PRODUCTS + next - 1)));
                set(unset, next - 1, suffix);
            }
            uint256 weight = challenges.claimWeight;
            for (uint256 factor = 0; factor < circuit.factorCount; ++factor) {
                weight = times(weight, challenges.claimWeight);
                uint256 variables = read(circuit.factors + factor, 1);
                set(
                    challenges.weights,
                    circuit.relationCount + factor,
                    times(weight, get(unset, variables))
                );
            }
        }
    }

    /// @dev What the product sumcheck must have left, given the factors' values at `factors`.
    function products(
        Circuit memory circuit,
        Challenges memory challenges,
        uint256 factors
    ) internal pure returns (uint256 total) {
        unchecked {
            uint256[] memory zeroCheck = _zeroCheckWeights(circuit, challenges);
            uint256 record = circuit.products;
            while (record < circuit.publicTerms) {
                uint256 weight = times(
                    _weight(challenges, record),
                    get(zeroCheck, read(record + 4, 1))
                );
                uint256 end = record + 6 + 4 * read(record + 5, 1);
                (uint256 values, uint256 shifts) = (1, 1);
                for (record += 6; record < end; record += 4) {
                    uint256 shift = get(challenges.scalars, read(record + 2, 2));
                    values = times(values, read(factors + 32 * read(record, 2), 32) + shift);
                    shifts = times(shifts, shift);
                }
                total = plus(total, times(weight, minus(values, shifts)));
            }
            return times(total, minus(1, challenges.masking));
        }
    }

    /// @dev The part of the linear claim that public vectors and the readings' constants make up.
    function publicTotal(
        Circuit memory circuit,
        Challenges memory challenges,
        uint256 outputs
    ) internal pure returns (uint256 total) {
        unchecked {
            uint256 record = circuit.publicTerms;
            while (record < circuit.cellTerms) {
                uint256 value;
                (value, record) = _term(circuit, challenges, record);
                uint256 size = read(record + 6, 4);
                if (size != 0) {
                    uint256 vector =
                        (read(record, 1) == 1 ? outputs : circuit.constants) + read(record + 1, 4);
                    uint256 ratio = challenges.coordinate(ZERO_CHECK + read(record + 10, 1));
                    value = times(value, _evaluateVector(vector, read(record + 5, 1), size, ratio));
                }
                total = plus(total, value);
                record += 11;
            }
        }
    }

    /// @dev The linear claim's weights, extended to the cell point.
    function cellWeight(
        Circuit memory circuit,
        Challenges memory challenges
    ) internal view returns (uint256 total) {
        unchecked {
            uint256 record = circuit.cellTerms;
            while (record < circuit.tableSums) {
                uint256 value;
                (value, record) = _term(circuit, challenges, record);
                uint256 bits = read(record, 1);
                uint256 end = record + 2 + 6 * read(record + 1, 1);
                uint256 blocks = 0;
                for (record += 2; record < end; record += 6) {
                    uint256 selected = challenges.selector(circuit, read(record, 4), bits);
                    blocks = plus(
                        blocks,
                        times(selected, get(challenges.scalars, read(record + 4, 2)))
                    );
                }
                total = plus(total, times(value, blocks));
            }
            for (; record < circuit.constants; record += _TABLE_RECORD) {
                uint256 row = challenges.selector(circuit, read(record + 2, 4), ROW_BITS);
                row = times(row, _countWeight(challenges, circuit.constants + read(record + 6, 4)));
                total = minus(total, times(row, get(challenges.weights, read(record, 2))));
            }
        }
    }

    /// @dev A term's weight, times its scalar, times its axes' sums; and where the rest of it is.
    function _term(
        Circuit memory circuit,
        Challenges memory challenges,
        uint256 record
    ) private pure returns (uint256 value, uint256 end) {
        unchecked {
            value = _weight(challenges, record);
            end = record + 5 + 2 * read(record + 4, 1);
            for (record += 5; record < end; record += 2) {
                value = times(value, challenges.axisSum(circuit, read(record, 2)));
            }
        }
    }

    function _weight(Challenges memory challenges, uint256 record) private pure returns (uint256) {
        unchecked {
            return
                times(
                    get(challenges.weights, read(record, 2)),
                    get(challenges.scalars, read(record + 2, 2))
                );
        }
    }

    /// @dev Entry k extends rho^x, for x of k bits, to the product point.
    function _zeroCheckWeights(
        Circuit memory circuit,
        Challenges memory challenges
    ) private pure returns (uint256[] memory weights) {
        unchecked {
            weights = new uint256[](circuit.variables + 1);
            uint256 prefix = 1;
            for (uint256 bit = 0; bit < weights.length; ++bit) {
                set(weights, bit, prefix);
                uint256 slope = minus(challenges.coordinate(ZERO_CHECK + bit), 1);
                prefix = times(prefix, 1 + times(slope, challenges.coordinate(PRODUCTS + bit)));
            }
        }
    }

    /// @dev Horner's rule over `size` big-endian numbers of `width` bytes, at most 16.
    function _evaluateVector(
        uint256 vector,
        uint256 width,
        uint256 size,
        uint256 point
    ) private pure returns (uint256 result) {
        assembly ("memory-safe") {
            let surplus := sub(256, shl(3, width))
            for {
                let cursor := add(vector, mul(width, size))
            } gt(cursor, vector) {} {
                cursor := sub(cursor, width)
                result := add(mulmod(result, point, R), shr(surplus, calldataload(cursor)))
            }
        }
    }

    /// @dev The sum over a table's rows t of eq(cell point, t) / (beta + key(t)), as one fraction.
    function _countWeight(
        Challenges memory challenges,
        uint256 table
    ) private view returns (uint256) {
        uint256[] memory low = challenges.expand(CELLS, 4);
        uint256[] memory high = challenges.expand(CELLS + 4, 4);
        (uint256 numerator, uint256 denominator) = (0, 1);
        // R + beta + 2^16 is far below 2^256
        unchecked {
            uint256 first = R + challenges.beta - 256 * read(table, 1);
            for (uint256 group = 0; group < 16; ++group) {
                (uint256 above, uint256 below) = _sixteenRows(
                    low,
                    first + 16 * group,
                    table + 16 * group
                );
                above = times(times(above, get(high, group)), denominator);
                numerator = plus(times(numerator, below), above);
                denominator = times(denominator, below);
            }
        }
        return times(numerator, inverse(denominator));
    }

    function _sixteenRows(
        uint256[] memory weights,
        uint256 first,
        uint256 outputs
    ) private pure returns (uint256 numerator, uint256 denominator) {
        assembly ("memory-safe") {
            let word := calldataload(outputs)
            weights := add(weights, 0x20)
            denominator := 1
            for {
                let row := 0
            } lt(row, 16) {
                row := add(row, 1)
            } {
                let divisor := add(add(first, row), shl(8, byte(row, word)))
                let added := mulmod(mload(add(weights, shl(5, row))), denominator, R)
                numerator := add(mulmod(numerator, divisor, R), added)
                denominator := mulmod(denominator, divisor, R)
            }
        }
    }
}
