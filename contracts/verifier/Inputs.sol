// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {Circuit, Header, MULTIPLIER_BYTES, ROW_BITS, read} from "./Circuit.sol";
import {times} from "./Field.sol";
import {Sumchecks} from "./Sumcheck.sol";
import {Values} from "./Values.sol";

/// @title The values that a circuit's program takes from the challenges and the statement
/// @author The Covey authors
/// @notice The groups and their order are those of prover/circuit/program.py.
library Inputs {
    uint256 private constant _MULTIPLIER_LIMIT = 1 << 24;

    /// @notice A multiplier lies outside the range that the statement allows.
    error MultiplierOutOfRange(uint256 number);

    /// @dev Pushes the ratios under which value t of an index weighs 1, 2^t, beta^t and rho^t.
    function pushSquares(
        Values next,
        Circuit circuit,
        uint256 beta,
        uint256 rho
    ) internal pure returns (Values) {
        next = next.pushPowers(circuit.field(Header.Ones), 1, 1);
        next = next.pushSquares(circuit.field(Header.Doublings), 2).pushSquares(ROW_BITS, beta);
        return next.pushSquares(circuit.field(Header.Variables), rho);
    }

    /// @dev Pushes the relations' weights, the factors' weights and the factors' values.
    function pushWeights(
        Values next,
        Circuit circuit,
        uint256 lambda,
        Sumchecks memory sumchecks
    ) internal pure returns (Values) {
        (uint256 factors, uint256 mu) = (circuit.field(Header.Factors), sumchecks.mu);
        next = next.pushPowers(circuit.field(Header.Relations), 1, lambda);
        next = next.pushPowers(factors, times(mu, mu), mu);
        return next.pushSent(sumchecks.factors, factors);
    }

    function pushMultipliers(
        Values next,
        Circuit circuit,
        uint256 multipliers
    ) internal pure returns (Values) {
        uint256 count = circuit.field(Header.Multipliers);
        // count is below 2^32
        unchecked {
            for (uint256 number = 0; number < count; ++number) {
                uint256 at = multipliers + number * MULTIPLIER_BYTES;
                uint256 multiplier = read(at, MULTIPLIER_BYTES);
                if (multiplier >= _MULTIPLIER_LIMIT) revert MultiplierOutOfRange(number);
                next = next.push(multiplier);
            }
        }
        return next;
    }
}
