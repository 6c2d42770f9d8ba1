// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {offsetOf} from "./Field.sol";

/// @dev The header of an encoded circuit (prover/circuit/encoding.py), field for field. The
/// lists from `scalars` on are calldata offsets, and each list ends where the next begins.
struct Circuit {
    uint256 columnPower;
    uint256 addressBits;
    uint256 variables;
    uint256 multiplierCount;
    uint256 stepCount;
    uint256 outputsLength;
    uint256 relationCount;
    uint256 factorCount;
    uint256 weightStart;
    uint256 weightColumns;
    uint256 witnessStart;
    uint256 witnessColumns;
    uint256 helperStart;
    uint256 helperColumns;
    uint256 batchStart;
    uint256 batchColumns;
    uint256 scalars;
    uint256 axes;
    uint256 factors;
    uint256 products;
    uint256 publicTerms;
    uint256 cellTerms;
    uint256 tableSums;
    uint256 constants;
}

uint256 constant SCALAR_BYTES = 32;
uint256 constant POINT_BYTES = 64;
uint256 constant PRODUCT_DEGREE = 4;
uint256 constant LINEAR_DEGREE = 2;
uint256 constant ROW_BITS = 8;

/// @dev The header follows [tau]G2 and the architecture's digest.
uint256 constant HEADER_OFFSET = 160;
uint256 constant HEADER_FIELDS = 24;
uint256 constant FIRST_LIST_FIELD = 16;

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

/// @dev How many numbers the two sumchecks send. Each has a pad.
function paddedCount(Circuit memory circuit) pure returns (uint256) {
    // every field is below 2^32
    unchecked {
        uint256 products = 1 + PRODUCT_DEGREE * (circuit.variables + 1) + circuit.factorCount;
        return products + LINEAR_DEGREE * circuit.addressBits;
    }
}
