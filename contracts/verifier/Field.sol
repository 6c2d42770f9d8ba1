// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

/// @dev The order of BN254's groups. Every scalar is a number modulo R. Five reduced numbers add
/// up to less than 2^256, so a sum that goes into `mulmod` or `addmod` need not be reduced.
uint256 constant R = 21888242871839275222246405745257275088548364400416034343698204186575808495617;

/// @notice A precompile refused its input, as it does a point off the curve, or ran out of gas.
error PrecompileFailed(uint256 precompile);

function plus(uint256 a, uint256 b) pure returns (uint256) {
    return addmod(a, b, R);
}

function minus(uint256 a, uint256 b) pure returns (uint256) {
    // every caller's b is reduced
    unchecked {
        return addmod(a, R - b, R);
    }
}

function times(uint256 a, uint256 b) pure returns (uint256) {
    return mulmod(a, b, R);
}

/// @dev 1 / a: the hint if that is right, and else a^(R - 2), by the modexp precompile.
function inverse(uint256 a, uint256 hint) view returns (uint256 result) {
    if (times(a, hint) == 1) return hint;
    bool ok;
    assembly ("memory-safe") {
        let input := mload(0x40)
        // The lengths of base, exponent and modulus, then the three numbers.
        mstore(input, 0x20)
        mstore(add(input, 0x20), 0x20)
        mstore(add(input, 0x40), 0x20)
        mstore(add(input, 0x60), a)
        mstore(add(input, 0x80), sub(R, 2))
        mstore(add(input, 0xa0), R)
        ok := staticcall(gas(), 5, input, 0xc0, 0, 0x20)
        result := mload(0)
    }
    // Checking the result refuses a zero, and a chain without the precompile.
    if (!ok || times(a, result) != 1) revert PrecompileFailed(5);
}
