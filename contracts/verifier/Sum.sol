// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {PrecompileFailed} from "./Field.sol";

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

/// @title Linear combinations in G1, and the pairing check, on the precompiles of EIP-196 and 197
/// @author The Covey authors
/// @notice The precompiles refuse a point off the curve and a coordinate at or above its modulus.
library Sums {
    uint256 private constant _G2_X_IMAGINARY =
        11559732032986387107991004021392285783925812861821192530917403151452391805634;
    uint256 private constant _G2_X_REAL =
        10857046999023057135944570762232829481370756359578518086990519993285655852781;
    uint256 private constant _G2_Y_IMAGINARY =
        4082367875863433681332203403145435568316851327593401208105741076214120093531;
    uint256 private constant _G2_Y_REAL =
        8495653923123431417604973247489272438418190587263600148770280649306958101930;
    uint256 private constant _P =
        21888242871839275222246405745257275088696311157297823662689037894645226208583;

    /// @dev A sum that starts at the point at calldata offset `point`.
    function from(uint256 point) internal pure returns (Sum memory self) {
        assembly ("memory-safe") {
            calldatacopy(self, point, 0x40)
        }
    }

    /// @dev Adds a multiple of the point at calldata offset `point`.
    function add(Sum memory self, uint256 point, uint256 scalar) internal view {
        uint256 x;
        uint256 y;
        assembly ("memory-safe") {
            x := calldataload(point)
            y := calldataload(add(point, 0x20))
        }
        self.addPoint(x, y, scalar);
    }

    function addPoint(Sum memory self, uint256 x, uint256 y, uint256 scalar) internal view {
        (self.nextX, self.nextY, self.scalar) = (x, y, scalar);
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

    /// @dev Whether `left` is tau times `right`, for the [tau]G2 at calldata offset `tauG2`.
    function isTauTimes(
        Sum memory left,
        Sum memory right,
        uint256 tauG2
    ) internal view returns (bool holds) {
        uint256[12] memory input = [
            left.x,
            left.y,
            _G2_X_IMAGINARY,
            _G2_X_REAL,
            _G2_Y_IMAGINARY,
            _G2_Y_REAL,
            right.x,
            (_P - right.y) % _P,
            0,
            0,
            0,
            0
        ];
        bool ok;
        assembly ("memory-safe") {
            calldatacopy(add(input, 0x100), tauG2, 0x80)
            // The answer replaces a zero, so a chain without the precompile accepts nothing.
            mstore(0, 0)
            ok := staticcall(gas(), 8, input, 0x180, 0, 0x20)
            holds := mload(0)
        }
        if (!ok) revert PrecompileFailed(8);
    }
}
