// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

/// @dev The order of BN254's groups. Every scalar is a number modulo R.
uint256 constant R = 21888242871839275222246405745257275088548364400416034343698204186575808495617;

/// @notice A precompile refused its input, as it does a point off the curve, or ran out of gas.
error PrecompileFailed(uint256 precompile);

/// @dev Sums and differences take reduced operands, so that they cannot overflow.
function plus(uint256 a, uint256 b) pure returns (uint256) {
    return addmod(a, b, R);
}

function minus(uint256 a, uint256 b) pure returns (uint256) {
    // b is below R
    unchecked {
        return addmod(a, R - b, R);
    }
}

function times(uint256 a, uint256 b) pure returns (uint256) {
    return mulmod(a, b, R);
}

/// @dev a^(R - 2), by the modexp precompile.
function inverse(uint256 a) view returns (uint256 result) {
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
    if (!ok) revert PrecompileFailed(5);
}

/// @dev The polynomial with these coefficients, the constant first, at `point`.
function evaluate(uint256[] memory coefficients, uint256 point) pure returns (uint256 result) {
    assembly ("memory-safe") {
        // Horner's rule from the last word down. A sum of two reduced numbers cannot overflow.
        for {
            let cursor := add(coefficients, shl(5, mload(coefficients)))
        } gt(cursor, coefficients) {
            cursor := sub(cursor, 0x20)
        } {
            result := add(mulmod(result, point, R), mload(cursor))
        }
        result := mod(result, R)
    }
}

/// @dev An array's entry with no bounds check, for places that come from the circuit.
function get(uint256[] memory array, uint256 place) pure returns (uint256 value) {
    assembly ("memory-safe") {
        value := mload(add(add(array, 0x20), shl(5, place)))
    }
}

function set(uint256[] memory array, uint256 place, uint256 value) pure {
    assembly ("memory-safe") {
        mstore(add(add(array, 0x20), shl(5, place)), value)
    }
}

/// @dev The big-endian number in `length` bytes of calldata.
function read(uint256 offset, uint256 length) pure returns (uint256 value) {
    assembly ("memory-safe") {
        value := shr(sub(256, shl(3, length)), calldataload(offset))
    }
}

function offsetOf(bytes calldata data) pure returns (uint256 offset) {
    assembly ("memory-safe") {
        offset := data.offset
    }
}
