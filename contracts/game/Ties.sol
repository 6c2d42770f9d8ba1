// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {GameSetup} from "./IGame.sol";
import {Packed, Table} from "./Packed.sol";

/// @notice The graph's edges that have a weight.
struct Ties {
    Table starts; // party p's edges are starts[p] up to starts[p + 1], by ascending neighbour
    Table edges; // the weight above the low 16 bits, which hold the neighbour
    // The rest only saves work, and has no effect on the result.
    Table pull; // by coalition, on the party whose turn it is; zero between turns
    Table near; // the coalitions that hold a neighbour of that party
    uint256 nearCount;
    Table ranks; // a heap of the coalitions that tempt it
    Table reach; // by party: bit c is set if it might accept coalition c; zero if unknown
    Table content; // by party: nonzero if no other coalition tempts it
}

using Adjacency for Ties global;

/// @title Adjacency lists in memory
/// @dev Counts stay below 2^16 and weights below 2^64, so nothing overflows.
library Adjacency {
    using Packed for bytes;

    /// @param weights One signed number for each of the setup's edges.
    function build(
        GameSetup calldata setup,
        Table weights
    ) internal pure returns (Ties memory ties) {
        bytes calldata pairs = setup.edges;
        unchecked {
            uint256 parties = setup.scores.length / 4;
            uint256 count = pairs.length / 4;
            Table starts = Packed.table(parties + 1);
            for (uint256 edge; edge < count; ++edge) {
                if (weights.get(edge) == 0) continue;
                uint256 pair = pairs.longAt(edge);
                starts.shift(pair >> 16, 1);
                starts.shift(pair & 0xffff, 1);
            }
            for (uint256 party; party < parties; ++party) {
                starts.shift(party + 1, int256(starts.get(party)));
            }
            // Each entry now marks the end of a list; filling backwards moves it to the start.
            Table edges = Packed.table(starts.get(parties));
            while (count != 0) {
                uint256 weight = weights.get(--count) << 16;
                if (weight == 0) continue;
                uint256 pair = pairs.longAt(count);
                edges.set(starts.shift(pair >> 16, -1), weight | (pair & 0xffff));
                edges.set(starts.shift(pair & 0xffff, -1), weight | (pair >> 16));
            }
            (ties.starts, ties.edges) = (starts, edges);
            ties.pull = Packed.table(setup.coalitions);
            ties.near = Packed.table(setup.coalitions);
            ties.ranks = Packed.table(setup.coalitions);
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
}
