// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {SITS_OUT} from "./Board.sol";
import {GameSetup} from "./IGame.sol";
import {Packed, Table} from "./Packed.sol";

/// @notice The weighted graph of the parties that play.
struct Ties {
    Table starts; // party p's edges are starts[p] up to starts[p + 1], by ascending neighbour
    Table edges; // the weight above the low 16 bits, which hold the neighbour
    // The rest only saves work, and has no effect on the result.
    Table pull; // by coalition, on the party whose turn it is; zero between turns
    Table near; // the coalitions that hold a neighbour of that party
    uint256 nearCount;
    Table reach; // by party: bit c is set if it might accept coalition c; zero if unknown
    Table content; // by party: nonzero if no other coalition tempts it
}

using Adjacency for Ties global;

/// @title Adjacency lists in memory
/// @dev Counts stay below 2^16 and weights below 2^64, so nothing overflows.
library Adjacency {
    using Packed for bytes;

    function build(GameSetup calldata setup, int256[] memory weights)
        internal
        pure
        returns (Ties memory ties)
    {
        bytes calldata scores = setup.scores;
        bytes calldata pairs = setup.edges;
        unchecked {
            uint256 parties = scores.length / 4;
            Table starts = Packed.table(parties + 1);
            for (uint256 edge; edge < weights.length; ++edge) {
                (uint256 low, uint256 high) = _ends(pairs, edge);
                if (scores.longAt(low) == SITS_OUT || scores.longAt(high) == SITS_OUT) continue;
                starts.set(low, starts.get(low) + 1);
                starts.set(high, starts.get(high) + 1);
            }
            for (uint256 party; party < parties; ++party) {
                starts.set(party + 1, starts.get(party + 1) + starts.get(party));
            }
            // Each entry now marks the end of a list; filling backwards moves it to the start.
            ties.starts = starts;
            ties.edges = Packed.table(starts.get(parties));
            for (uint256 edge = weights.length; edge != 0; ) {
                (uint256 low, uint256 high) = _ends(pairs, --edge);
                if (scores.longAt(low) == SITS_OUT || scores.longAt(high) == SITS_OUT) continue;
                uint256 weight = uint256(weights[edge]) << 16;
                _prepend(ties, low, weight | high);
                _prepend(ties, high, weight | low);
            }
            ties.pull = Packed.table(setup.coalitions);
            ties.near = Packed.table(setup.coalitions);
            ties.reach = Packed.table(parties);
            ties.content = Packed.table(parties);
        }
    }

    function edgesOf(Ties memory ties, uint256 party) internal pure returns (uint256, uint256) {
        unchecked {
            return (ties.starts.get(party), ties.starts.get(party + 1));
        }
    }

    function neighbour(Ties memory ties, uint256 edge) internal pure returns (uint256) {
        return ties.edges.get(edge) & 0xffff;
    }

    function weightOf(Ties memory ties, uint256 edge) internal pure returns (int256) {
        return int256(ties.edges.get(edge)) >> 16;
    }

    function pullOf(Ties memory ties, uint256 coalition) internal pure returns (int256) {
        return int256(ties.pull.get(coalition));
    }

    /// @notice Drops what was known of `party` and its neighbours, when it changes coalition.
    function forgetAround(Ties memory ties, uint256 party) internal pure {
        ties.reach.set(party, 0);
        ties.content.set(party, 0);
        (uint256 edge, uint256 last) = edgesOf(ties, party);
        for (; edge < last; ++edge) {
            ties.reach.set(neighbour(ties, edge), 0);
            ties.content.set(neighbour(ties, edge), 0);
        }
    }

    function _prepend(Ties memory ties, uint256 party, uint256 edge) private pure {
        unchecked {
            uint256 start = ties.starts.get(party) - 1;
            ties.starts.set(party, start);
            ties.edges.set(start, edge);
        }
    }

    function _ends(bytes calldata pairs, uint256 edge) private pure returns (uint256, uint256) {
        uint256 pair = pairs.longAt(edge);
        return (pair >> 16, pair & 0xffff);
    }
}
