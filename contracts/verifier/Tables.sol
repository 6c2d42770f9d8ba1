// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {Circuit, List, read} from "./Circuit.sol";
import {R} from "./Field.sol";
import {ValueArray, Values} from "./Values.sol";

/// @title The product of `beta + key` over the 256 rows of each lookup's table
/// @author The Covey authors
/// @notice The range of bytes comes first, and is not among the circuit's bytes.
/// @dev Every unchecked sum here is of offsets, or of small numbers and two reduced scalars.
library Tables {
    uint256 private constant _ROWS = 256;

    function count(Circuit circuit) internal pure returns (uint256) {
        unchecked {
            return 1 + (circuit.list(List.Constants) - circuit.list(List.Tables)) / _ROWS;
        }
    }

    function denominators(Circuit circuit, uint256 beta) internal pure returns (Values products) {
        unchecked {
            products = ValueArray.allocate(count(circuit));
            Values next = products.push(_ofRange(beta));
            uint256 end = circuit.list(List.Constants);
            for (uint256 table = circuit.list(List.Tables); table < end; table += _ROWS) {
                // A key is its row, plus 256 times its output counted from the first row's.
                uint256 first = R + beta - 256 * read(table, 1);
                uint256 product = 1;
                for (uint256 row = 0; row < _ROWS; row += 8) {
                    product = _timesEightRows(product, first + row, table + row);
                }
                next = next.push(product);
            }
        }
    }

    /// @dev 32 rows at a time, in pairs: `(y + i)(y + 31 - i) = y (y + 31) + i (31 - i)`.
    function _ofRange(uint256 y) private pure returns (uint256 product) {
        assembly ("memory-safe") {
            product := 1
            for { let end := add(y, _ROWS) } lt(y, end) { y := add(y, 32) } {
                let ends := mulmod(y, add(y, 31), R)
                product := mulmod(mulmod(product, ends, R), add(ends, 30), R)
                product := mulmod(mulmod(product, add(ends, 58), R), add(ends, 84), R)
                product := mulmod(mulmod(product, add(ends, 108), R), add(ends, 130), R)
                product := mulmod(mulmod(product, add(ends, 150), R), add(ends, 168), R)
                product := mulmod(mulmod(product, add(ends, 184), R), add(ends, 198), R)
                product := mulmod(mulmod(product, add(ends, 210), R), add(ends, 220), R)
                product := mulmod(mulmod(product, add(ends, 228), R), add(ends, 234), R)
                product := mulmod(mulmod(product, add(ends, 238), R), add(ends, 240), R)
            }
        }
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
