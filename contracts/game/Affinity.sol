// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {SITS_OUT} from "./Board.sol";
import {GameSetup} from "./IGame.sol";
import {Packed} from "./Packed.sol";

/// @title What neighbours are worth to each other
/// @dev The twin of coalition/game/affinity.py. A positive weight joins friends, a negative one
/// foes. The dynamics know nothing else of the scores.
library Affinity {
    using Packed for bytes;

    /// @notice Friends are both above the mean score or both not. An edge weighs the sum of its
    /// scores. Edges of parties that sit out get a weight that is never read.
    function byTier(GameSetup calldata setup) internal pure returns (int256[] memory weights) {
        bytes calldata scores = setup.scores;
        bytes calldata edges = setup.edges;
        // Scores have 32 bits and counts 16, so nothing overflows.
        unchecked {
            uint256 players;
            uint256 total;
            for (uint256 party; party < scores.length / 4; ++party) {
                if (scores.longAt(party) == SITS_OUT) continue;
                ++players;
                total += scores.longAt(party);
            }
            weights = new int256[](edges.length / 4);
            for (uint256 edge; edge < weights.length; ++edge) {
                uint256 first = scores.longAt(edges.shortAt(2 * edge));
                uint256 second = scores.longAt(edges.shortAt(2 * edge + 1));
                bool friends = (first * players > total) == (second * players > total);
                weights[edge] = friends ? int256(first + second) : -int256(first + second);
            }
        }
    }
}
