// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

/// @dev The header of an encoded circuit (prover/circuit/encoding.py), field for field. The
/// lists from `factors` on are calldata offsets, and each list ends where the next begins.
struct Circuit {
    uint256 columnPower;
    uint256 addressBits;
    uint256 variables;
    uint256 multiplierCount;
    uint256 scaleCount;
    uint256 outputsLength;
    uint256 relationCount;
    uint256 factorCount;
    uint256 valueCount;
    uint256 onesBits;
    uint256 weightColumns;
    uint256 witnessColumns;
    uint256 helperColumns;
    uint256 batchColumns;
    uint256 factors;
    uint256 scalars;
    uint256 publicAxes;
    uint256 cellAxes;
    uint256 blocks;
    uint256 products;
    uint256 publicTerms;
    uint256 cellTerms;
    uint256 tableSums;
    uint256 columns;
    uint256 constants;
}

uint256 constant SCALAR_BYTES = 32;
uint256 constant POINT_BYTES = 64;
uint256 constant MULTIPLIER_BYTES = 4;
uint256 constant PRODUCT_DEGREE = 4;
uint256 constant LINEAR_DEGREE = 2;

/// @dev The header follows [tau]G2 and the architecture's digest.
uint256 constant HEADER_OFFSET = 160;
uint256 constant HEADER_FIELDS = 25;
uint256 constant FIRST_LIST_FIELD = 14;

function parseCircuit(bytes calldata encoded) pure returns (Circuit memory circuit) {
    uint256 base = offsetOf(encoded);
    assembly ("memory-safe") {
        for {
            let field := 0
        } lt(field, HEADER_FIELDS) {
            field := add(field, 1)
        } {
            let value := shr(224, calldataload(add(add(base, HEADER_OFFSET), shl(2, field))))
            // A list's offset counts from the start of the circuit.
            value := add(value, mul(base, iszero(lt(field, FIRST_LIST_FIELD))))
            mstore(add(circuit, shl(5, field)), value)
        }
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
