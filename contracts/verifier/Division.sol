// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {Circuit, Header} from "./Circuit.sol";
// The assembly uses R, which solhint does not see.
// solhint-disable-next-line no-unused-import
import {R, inverse, minus, times} from "./Field.sol";
import {Challenges} from "./Inputs.sol";
import {Sumchecks} from "./Sumcheck.sol";
import {Tables} from "./Tables.sol";
import {ValueArray, Values} from "./Values.sol";

/// @dev Under `eq`, a bit weighs `1 - x` or `x`. Under the ratio `x / (1 - x)` it weighs 1 or that,
/// which is cheaper. A scale is what that leaves out: the product of `1 - x` over some coordinates.
struct Quotients {
    uint256 productScale;
    Values cellRatios;
    uint256 cellScale;
    uint256 rowScale; // of the bits within a column
    uint256 columnScale; // of the other bits
    uint256 alphaInverse;
    uint256 gapInverse; // 1 / (alpha - 1 / alpha)
}

/// @title Every division that a proof needs, at the price of one inversion
/// @author The Covey authors
/// @notice A divisor is zero only if a challenge hits one of a few values, which is as unlikely as
/// any other failure that the soundness error counts.
/// @dev Every unchecked sum here is of counts, which are far below 2^64.
library Division {
    // The places of the divisors.
    uint256 private constant _PRODUCT_SCALE = 0;
    uint256 private constant _CELL_SCALE = 1;
    uint256 private constant _ROW_SCALE = 2;
    uint256 private constant _ALPHA = 3;
    uint256 private constant _ALPHA_TIMES_GAP = 4;
    uint256 private constant _TABLES = 5;

    /// @dev Pushes the product point's scales, both points' ratios and the tables' inverses.
    function pushQuotients(
        Values next,
        Circuit circuit,
        Challenges memory challenges,
        Sumchecks memory sumchecks
    ) internal view returns (Values, Quotients memory self) {
        unchecked {
            uint256 rounds = circuit.field(Header.Variables) + 1;
            uint256 bits = circuit.field(Header.AddressBits);
            (Values productScales, Values cellScales) = (next, ValueArray.allocate(bits + 1));
            next = _pushScales(productScales, sumchecks.productPoint, rounds);
            _pushScales(cellScales, sumchecks.cellPoint, bits);
            self.productScale = productScales.get(rounds);
            self.cellScale = cellScales.get(bits);
            self.rowScale = cellScales.get(circuit.field(Header.ColumnPower));

            Values inverses = _inverses(self, circuit, challenges.beta, challenges.alpha);
            self.columnScale = times(self.cellScale, inverses.get(_ROW_SCALE));
            self.alphaInverse = inverses.get(_ALPHA);
            self.gapInverse = times(challenges.alpha, inverses.get(_ALPHA_TIMES_GAP));
            uint256 last = inverses.get(_PRODUCT_SCALE);
            next = _pushRatios(next, sumchecks.productPoint, productScales, rounds, last);
            self.cellRatios = next;
            last = inverses.get(_CELL_SCALE);
            next = _pushRatios(next, sumchecks.cellPoint, cellScales, bits, last);
            return (next.pushAll(inverses.from(_TABLES), Tables.count(circuit)), self);
        }
    }

    function _inverses(
        Quotients memory self,
        Circuit circuit,
        uint256 beta,
        uint256 alpha
    ) private view returns (Values inverses) {
        unchecked {
            uint256 count = _TABLES + Tables.count(circuit);
            Values divisors = ValueArray.allocate(count);
            Values next = divisors.push(self.productScale).push(self.cellScale).push(self.rowScale);
            next = next.push(alpha).push(minus(times(alpha, alpha), 1));
            Tables.pushDenominators(next, circuit, beta);

            // Each entry first holds the product of the divisors before it.
            inverses = ValueArray.allocate(count);
            uint256 product = 1;
            for (uint256 place = 0; place < count; ++place) {
                inverses.from(place).push(product);
                product = times(product, divisors.get(place));
            }
            for (product = inverse(product); count != 0;) {
                --count;
                inverses.from(count).push(times(product, inverses.get(count)));
                product = times(product, divisors.get(count));
            }
        }
    }

    /// @dev Pushes the scales of a point's first 0, 1, ... and `count` coordinates.
    function _pushScales(Values next, Values point, uint256 count) private pure returns (Values) {
        uint256 scale = 1;
        assembly ("memory-safe") {
            for { let end := add(point, shl(5, count)) } lt(point, end) {} {
                mstore(next, scale)
                scale := mulmod(scale, sub(add(R, 1), mload(point)), R)
                next := add(next, 0x20)
                point := add(point, 0x20)
            }
        }
        return next.push(scale);
    }

    /// @dev Pushes a point's ratios, last first. `inverted` is the inverse of the last scale.
    function _pushRatios(
        Values next,
        Values point,
        Values scales,
        uint256 count,
        uint256 inverted
    ) private pure returns (Values) {
        assembly ("memory-safe") {
            for { let at := shl(5, count) } at {} {
                at := sub(at, 0x20)
                let timesX := mulmod(inverted, mload(add(point, at)), R)
                mstore(add(next, at), mulmod(timesX, mload(add(scales, at)), R))
                inverted := addmod(inverted, sub(R, timesX), R)
            }
        }
        return next.from(count);
    }
}
