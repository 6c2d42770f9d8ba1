// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {SITS_OUT} from "./Board.sol";
import {GameSetup} from "./IGame.sol";
import {Packed, Table} from "./Packed.sol";

/// @title What neighbours are worth to each other
/// @dev The twin of coalition/game/affinity.py. A positive weight joins friends, a negative one
/// foes. The dynamics know nothing else of the scores.
library Affinity {
    using Packed for bytes;

    /// @notice Friends are both above the mean score or both not. An edge weighs the sum of its
    /// scores. An edge of a party that sits out weighs nothing.
    function byTier(GameSetup calldata setup) internal pure returns (Table weights) {
        bytes calldata scores = setup.scores;
        bytes calldata edges = setup.edges;
        // Scores have 32 bits and counts 16, so nothing overflows.
        unchecked {
            uint256 players;
            uint256 total;
            for (uint256 party; party < scores.length / 4; ++party) {
                uint256 score = scores.longAt(party);
                if (score != SITS_OUT) (players, total) = (players + 1, total + score);
            }
            uint256 mean = players == 0 ? 0 : total / players; // no whole score lies in what is cut
            uint256 count = edges.length / 4;
            weights = Packed.table(count);
            for (uint256 edge; edge < count; ++edge) {
                uint256 pair = edges.longAt(edge);
                uint256 first = scores.longAt(pair >> 16);
                uint256 second = scores.longAt(pair & 0xffff);
                if (first == SITS_OUT || second == SITS_OUT) continue;
                bool friends = (first > mean) == (second > mean);
                weights.set(edge, friends ? first + second : 0 - first - second);
            }
        }
    }
}
