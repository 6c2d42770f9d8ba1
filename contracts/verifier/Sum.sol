// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {POINT_BYTES} from "./Circuit.sol";
import {PrecompileFailed} from "./Field.sol";
import {Values} from "./Values.sol";

/// @dev A running sum of points of G1, laid out as the precompiles take their input: the sum,
/// then the next point and its scalar.
struct Sum {
    uint256 x;
    uint256 y;
    uint256 nextX;
    uint256 nextY;
    uint256 scalar;
}

using Sums for Sum global;

/// @title Linear combinations in G1, on the precompiles of EIP-196
/// @author The Covey authors
/// @notice The precompiles refuse a point off the curve and a coordinate at or above its modulus.
library Sums {
    /// @dev Starts the sum at the point at calldata offset `point`.
    function start(Sum memory self, uint256 point) internal pure {
        assembly ("memory-safe") {
            calldatacopy(self, point, 0x40)
        }
    }

    /// @dev Adds multiples of the `count` points from calldata offset `points` on.
    function addAll(Sum memory self, uint256 points, Values scalars, uint256 count) internal view {
        // count is below 2^32
        unchecked {
            for (uint256 end = points + count * POINT_BYTES; points < end; points += POINT_BYTES) {
                self.add(points, scalars.get(0));
                scalars = scalars.from(1);
            }
        }
    }

    /// @dev Adds a multiple of the point at calldata offset `point`.
    function add(Sum memory self, uint256 point, uint256 scalar) internal view {
        assembly ("memory-safe") {
            calldatacopy(add(self, 0x40), point, 0x40)
        }
        _addNext(self, scalar);
    }

    function addPoint(Sum memory self, uint256 x, uint256 y, uint256 scalar) internal view {
        (self.nextX, self.nextY) = (x, y);
        _addNext(self, scalar);
    }

    function _addNext(Sum memory self, uint256 scalar) private view {
        self.scalar = scalar;
        bool multiplied;
        bool added;
        assembly ("memory-safe") {
            let next := add(self, 0x40)
            multiplied := staticcall(gas(), 7, next, 0x60, next, 0x40)
        }
        if (!multiplied) revert PrecompileFailed(7);
        assembly ("memory-safe") {
            added := staticcall(gas(), 6, self, 0x80, self, 0x40)
        }
        if (!added) revert PrecompileFailed(6);
    }
}
