// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

/// @dev The calldata offset of an encoded circuit (prover/circuit/encoding.py).
type Circuit is uint256;

using {field, list, firstColumn, columnCount} for Circuit global;

/// @dev The header's first fields. The last three are the places of the program's results.
enum Header {
    ColumnPower,
    StrandBits,
    AddressBits,
    Columns,
    Variables,
    Relations,
    Factors,
    Multipliers,
    Scales,
    OutputsLength,
    Ones,
    Doublings,
    Values,
    Products,
    PublicTotal,
    CellWeight
}

/// @dev The header goes on with each section's first column and number of columns.
enum Section {
    Weights,
    Witness,
    Helpers,
    Batch,
    Carry
}

/// @dev The header ends with where each list begins, which is where the one before it ends.
enum List {
    Tables,
    Constants,
    Vectors,
    CutAxes,
    WholeAxes,
    Windows,
    Sums,
    Data
}

uint256 constant SCALAR_BYTES = 32;
uint256 constant POINT_BYTES = 64;
uint256 constant MULTIPLIER_BYTES = 4;
uint256 constant ROW_BITS = 8;

/// @dev The header follows [tau]G2 and the architecture's digest.
uint256 constant HEADER_OFFSET = 160;
uint256 constant FIRST_SECTION_FIELD = 16;
uint256 constant FIRST_LIST_FIELD = 26;

function field(Circuit circuit, Header name) pure returns (uint256 value) {
    assembly ("memory-safe") {
        value := shr(224, calldataload(add(circuit, add(HEADER_OFFSET, shl(2, name)))))
    }
}

function firstColumn(Circuit circuit, Section section) pure returns (uint256 value) {
    assembly ("memory-safe") {
        let place := add(FIRST_SECTION_FIELD, shl(1, section))
        value := shr(224, calldataload(add(circuit, add(HEADER_OFFSET, shl(2, place)))))
    }
}

function columnCount(Circuit circuit, Section section) pure returns (uint256 value) {
    assembly ("memory-safe") {
        let place := add(add(FIRST_SECTION_FIELD, 1), shl(1, section))
        value := shr(224, calldataload(add(circuit, add(HEADER_OFFSET, shl(2, place)))))
    }
}

/// @dev The calldata offset at which a list begins.
function list(Circuit circuit, List name) pure returns (uint256 offset) {
    assembly ("memory-safe") {
        let place := add(FIRST_LIST_FIELD, name)
        offset := shr(224, calldataload(add(circuit, add(HEADER_OFFSET, shl(2, place)))))
        offset := add(circuit, offset)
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
