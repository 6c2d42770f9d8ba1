// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {MILLION, ScoreRule} from "./Settings.sol";

/// @title What the contract works out from proven outputs
/// @notice Outputs are one byte for each prediction, then one row of bits for each neuron.
library Scoring {
    /// @notice For each group of examples, how many `predictions` are right. The balanced rule has
    /// a group for each class, and the plain count one for all.
    /// @param labels Each below `classes`, and no more of them than predictions.
    function countCorrect(
        ScoreRule rule,
        uint256 classes,
        bytes calldata labels,
        bytes calldata predictions
    ) internal pure returns (uint256[] memory correct) {
        uint256 groupMask = rule == ScoreRule.Balanced ? 0xff : 0;
        correct = new uint256[](classes);
        // In Solidity this loop costs eight times as much.
        assembly ("memory-safe") {
            for { let i := 0 } lt(i, labels.length) { i := add(i, 1) } {
                let label := byte(0, calldataload(add(labels.offset, i)))
                let predicted := byte(0, calldataload(add(predictions.offset, i)))
                // correct[label & groupMask] += label == predicted
                let count := add(add(correct, 32), shl(5, and(label, groupMask)))
                mstore(count, add(mload(count), eq(label, predicted)))
            }
        }
    }

    /// @notice The mean recall of the groups that have examples, in millionths. Both divisions
    /// round down.
    function meanRecall(
        uint256[] memory correct,
        uint256[] memory examples
    ) internal pure returns (uint32) {
        uint256 recalls = 0;
        uint256 groups = 0;
        for (uint256 group = 0; group < examples.length; group++) {
            if (examples[group] == 0) continue;
            recalls += (correct[group] * MILLION) / examples[group];
            groups++;
        }
        return uint32(recalls / groups);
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
