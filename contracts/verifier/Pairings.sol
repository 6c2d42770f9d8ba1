// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {PrecompileFailed, R, times} from "./Field.sol";
import {Pairing} from "./IVerifier.sol";
import {Sum} from "./Sum.sol";

/// @title The pairing check of one proof or of several, on the precompile of EIP-197
/// @author The Covey authors
library Pairings {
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

    /// @dev One check for all. Their weights are the powers of a hash of them all, so one that
    /// fails makes the sum fail, unless that hash is a root of a polynomial fixed before it.
    function join(Pairing[] calldata pending) internal view returns (Pairing memory) {
        uint256 ratio = uint256(keccak256(abi.encode(pending))) % R;
        Sum memory left;
        Sum memory right;
        (left.x, left.y) = (pending[0].leftX, pending[0].leftY);
        (right.x, right.y) = (pending[0].rightX, pending[0].rightY);
        uint256 weight = 1;
        for (uint256 number = 1; number < pending.length; ++number) {
            Pairing calldata next = pending[number];
            weight = times(weight, ratio);
            left.addPoint(next.leftX, next.leftY, weight);
            right.addPoint(next.rightX, next.rightY, weight);
        }
        return Pairing(left.x, left.y, right.x, right.y);
    }

    /// @dev Whether the left point is tau times the right, for [tau]G2 at calldata offset `tauG2`.
    function holds(Pairing memory self, uint256 tauG2) internal view returns (bool result) {
        uint256[12] memory input = [
            self.leftX,
            self.leftY,
            _G2_X_IMAGINARY,
            _G2_X_REAL,
            _G2_Y_IMAGINARY,
            _G2_Y_REAL,
            self.rightX,
            (_P - self.rightY) % _P,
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
            result := mload(0)
        }
        if (!ok) revert PrecompileFailed(8);
    }
}
