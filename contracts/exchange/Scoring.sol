// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {MILLION, ScoreRule} from "./Settings.sol";

/// @title What the contract works out from proven outputs
/// @notice Outputs are one byte for each prediction, then one row of bits for each neuron.
library Scoring {
    /// @notice The share of correct answers, in millionths. The balanced rule takes the mean of the
    /// recalls of the classes in the batch. Every division rounds down.
    /// @param labels Each below `classes`; at least one.
    function score(
        ScoreRule rule,
        uint256 classes,
        bytes calldata labels,
        bytes calldata predictions
    ) internal pure returns (uint32) {
        // The plain count is the balanced score with all examples in one group.
        uint256 groupMask = rule == ScoreRule.Balanced ? 0xff : 0;
        uint256[] memory examples = new uint256[](classes);
        uint256[] memory correct = new uint256[](classes);
        // Counts stay below the batch size, and so the sums far below 2^256.
        unchecked {
            for (uint256 i = 0; i < labels.length; i++) {
                uint256 group = uint8(labels[i]) & groupMask;
                examples[group]++;
                if (predictions[i] == labels[i]) correct[group]++;
            }
            uint256 recalls = 0;
            uint256 groups = 0;
            for (uint256 group = 0; group < classes; group++) {
                if (examples[group] == 0) continue;
                recalls += (correct[group] * MILLION) / examples[group];
                groups++;
            }
            return uint32(recalls / groups);
        }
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
}
