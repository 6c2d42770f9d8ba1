// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {MILLION} from "./Settings.sol";

/// @title What the contract works out from proven outputs
/// @notice Outputs are the tallies, then one row of bits for each neuron.
library Scoring {
    /// @notice The one rule for every task, in millionths: the mean, over the shares that have a
    /// total, of the part that was not missed. Both divisions round down.
    /// @dev The twin of `Tally.score` in prover/tallies/counting.py.
    function score(
        bytes calldata outputs,
        uint256 shares,
        uint256 width
    ) internal pure returns (uint32) {
        uint256 parts = 0;
        uint256 counted = 0;
        // A million times a number of `width` bytes fits a word, and no part is over a million.
        unchecked {
            for (uint256 share = 0; share < shares; share++) {
                uint256 total = _number(outputs, shares + share, width);
                if (total == 0) continue;
                uint256 missed = _number(outputs, share, width);
                if (missed < total) parts += (MILLION * (total - missed)) / total;
                counted++;
            }
        }
        return counted == 0 ? 0 : uint32(parts / counted);
    }

    /// @notice The rows in which two signatures of one length differ in `threshold` bits or more.
    function mismatchedRows(
        bytes calldata first,
        bytes calldata second,
        uint256 rowBytes,
        uint256 threshold
    ) internal pure returns (uint256[] memory rows) {
        rows = new uint256[](rowBytes == 0 ? 0 : first.length / rowBytes);
        uint256 found = 0;
        for (uint256 row = 0; row < rows.length; row++) {
            uint256 differing = 0;
            for (uint256 i = row * rowBytes; i < (row + 1) * rowBytes; i++) {
                for (uint8 bits = uint8(first[i] ^ second[i]); bits != 0; bits &= bits - 1) {
                    differing++;
                }
            }
            if (differing >= threshold) rows[found++] = row;
        }
        assembly ("memory-safe") {
            // Shorten the array to the rows found.
            mstore(rows, found)
        }
    }

    /// @dev The caller has checked that the outputs are long enough.
    function _number(
        bytes calldata outputs,
        uint256 place,
        uint256 width
    ) private pure returns (uint256 value) {
        assembly ("memory-safe") {
            // The first `width` bytes of the word that starts at the number.
            let word := calldataload(add(outputs.offset, mul(place, width)))
            value := shr(sub(256, shl(3, width)), word)
        }
    }
}
