// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {Circuit} from "./Circuit.sol";
import {inverse, minus, times} from "./Field.sol";
import {Tables} from "./Tables.sol";
import {Values} from "./Values.sol";

/// @dev The inverses that the opening needs.
struct Inverses {
    uint256 ofAll; // of the product of all divisors; until then, a hint at it
    uint256 alpha;
    uint256 gap; // of alpha - 1 / alpha
    uint256 columnScale;
}

/// @title Every division that a proof needs, at the price of one inversion
/// @author The Covey authors
/// @notice A divisor is zero only if a challenge hits one of a few values, and then it reverts.
library Division {
    /// @dev Pushes the inverse of each table's denominator, and fills in the other inverses.
    function pushInverses(
        Inverses memory self,
        Values next,
        Circuit circuit,
        uint256 beta,
        uint256 alpha,
        uint256 columnScale
    ) internal view returns (Values) {
        uint256 alphaTimesGap = minus(times(alpha, alpha), 1);
        uint256 ofAlpha = times(alpha, alphaTimesGap);
        uint256 count = Tables.count(circuit);
        Values denominators = Tables.denominators(circuit, beta);

        // Each table's place first holds the product of the divisors before it.
        uint256 product = times(ofAlpha, columnScale);
        for (uint256 table = 0; table < count; ++table) {
            next.from(table).push(product);
            product = times(product, denominators.get(table));
        }
        uint256 inverted = self.ofAll = inverse(product, self.ofAll);
        for (uint256 table = count; table != 0;) {
            // it is not zero
            unchecked {
                --table;
            }
            next.from(table).push(times(inverted, next.get(table)));
            inverted = times(inverted, denominators.get(table));
        }
        self.columnScale = times(inverted, ofAlpha);
        inverted = times(inverted, columnScale);
        self.alpha = times(inverted, alphaTimesGap);
        self.gap = times(times(inverted, alpha), alpha);
        return next.from(count);
    }
}
