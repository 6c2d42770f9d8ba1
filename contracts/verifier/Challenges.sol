// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {Axes} from "./Axes.sol";
import {Circuit, MULTIPLIER_BYTES, SCALAR_BYTES, read} from "./Circuit.sol";
// The assembly uses R, which solhint does not see.
// solhint-disable-next-line no-unused-import
import {R, times} from "./Field.sol";
import {DOUBLING, ONES, PRODUCTS, ValueArray, Values, WEIGHTS, ZERO_CHECK} from "./Values.sol";

/// @dev The challenges and all that follows from them. `next` is the first value not yet written.
struct Challenges {
    uint256 beta;
    uint256 t;
    uint256 mu;
    Values values;
    Values next;
}

using Weighing for Challenges global;

/// @title Fills the array of values, list by list, as the challenges come
/// @author The Covey authors
/// @notice The twin of prover/proof/claims.py.
/// @dev Every unchecked sum here is of offsets and counts, or of at most five reduced scalars.
library Weighing {
    uint256 private constant _DOUBLING_BITS = 7;
    uint256 private constant _VARIABLE_BYTES = 2;
    uint256 private constant _SCALAR_RECORD = 34;
    uint256 private constant _BETA = 1;

    function start(
        Circuit memory circuit,
        uint256 beta
    ) internal pure returns (Challenges memory self) {
        Values values = ValueArray.allocate(circuit.valueCount);
        values.from(ONES).setSquares(circuit.onesBits, 1);
        values.from(DOUBLING).setSquares(_DOUBLING_BITS, 2);
        return Challenges(beta, 0, 0, values, values.from(WEIGHTS));
    }

    /// @dev Writes the powers of rho, which weigh the cells of a relation.
    function setRho(Challenges memory self, Circuit memory circuit, uint256 rho) internal pure {
        self.values.from(ZERO_CHECK).setSquares(circuit.variables, rho);
    }

    /// @dev Writes the powers of lambda, which weigh the relations.
    function setLambda(
        Challenges memory self,
        Circuit memory circuit,
        uint256 lambda
    ) internal pure {
        unchecked {
            (Values next, uint256 weight) = (self.next, 1);
            for (uint256 left = circuit.relationCount; left != 0; --left) {
                next = next.push(weight);
                weight = times(weight, lambda);
            }
            self.next = next;
        }
    }

    /// @dev Writes the factors' weights. One is zero where a later variable, or the last, is set.
    function weighFactors(Challenges memory self, Circuit memory circuit) internal pure {
        unchecked {
            Values unset = ValueArray.allocate(circuit.variables + 1);
            Values pairs = self.values.from(PRODUCTS);
            uint256 suffix = 1;
            for (uint256 bit = circuit.variables + 1; bit != 0;) {
                suffix = times(suffix, pairs.get(2 * --bit));
                unset.from(bit).push(suffix);
            }
            (Values next, uint256 mu) = (self.next, self.mu);
            uint256 weight = mu;
            for (
                (uint256 record, uint256 end) = (circuit.factors, circuit.scalars);
                record < end;
                ++record
            ) {
                weight = times(weight, mu);
                next = next.push(times(weight, unset.get(read(record, 1))));
            }
            self.next = next;
        }
    }

    /// @dev Writes each scalar: a constant times 1, beta or one of the `multipliers`.
    function evaluateScalars(
        Challenges memory self,
        Circuit memory circuit,
        uint256 multipliers
    ) internal pure {
        unchecked {
            Values next = self.next;
            uint256 end = circuit.publicAxes;
            for (uint256 record = circuit.scalars; record < end; record += _SCALAR_RECORD) {
                uint256 value = read(record, SCALAR_BYTES);
                uint256 variable = read(record + SCALAR_BYTES, _VARIABLE_BYTES);
                if (variable > _BETA) {
                    uint256 multiplier = multipliers + MULTIPLIER_BYTES * (variable - _BETA - 1);
                    value = times(value, read(multiplier, MULTIPLIER_BYTES));
                } else if (variable == _BETA) {
                    value = times(value, self.beta);
                }
                next = next.push(value);
            }
            self.next = next;
        }
    }

    function sumAxes(Challenges memory self, uint256 first, uint256 end) internal pure {
        self.next = Axes.pushSums(self.values, self.next, first, end);
    }

    /// @dev Writes the cell point's weight for each block: its parent's times one of a pair.
    function selectBlocks(Challenges memory self, Circuit memory circuit) internal pure {
        (Values values, Values next) = (self.values, self.next);
        (uint256 record, uint256 end) = (circuit.blocks, circuit.products);
        assembly ("memory-safe") {
            for {} lt(record, end) {} {
                // Two places of two bytes each, times 32.
                let places := calldataload(record)
                let parent := mload(add(values, and(shr(235, places), 0x1fffe0)))
                mstore(next, mulmod(parent, mload(add(values, and(shr(219, places), 0x1fffe0))), R))
                next := add(next, 0x20)
                record := add(record, 4)
            }
        }
    }
}
