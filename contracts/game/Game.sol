// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {Affinity} from "./Affinity.sol";
import {Board, NOWHERE, Seating, SITS_OUT} from "./Board.sol";
import {Dynamics} from "./Dynamics.sol";
import {GameSetup, IGame} from "./IGame.sol";
import {Packed, Table} from "./Packed.sol";
import {Adjacency, Ties} from "./Ties.sol";

/// @title The party-affiliation game
/// @dev The twin of coalition/game/solve.py. Saved progress is two-byte numbers: each party's
/// coalition, each party's seat, whose turn it is, and how many turns have changed nothing.
contract Game is IGame {
    using Packed for bytes;

    // These keep loading a game, and its longest turn, well inside one transaction.
    uint256 private constant MAX_PARTIES = 1024;
    uint256 private constant MAX_EDGES = 5000;
    uint256 private constant MAX_COALITIONS = 256;

    uint256 private constant MULTIPLIER = 6364136223846793005; // Knuth's, for the modulus 2^64

    /// @inheritdoc IGame
    function validate(GameSetup calldata setup) external pure {
        bytes calldata localities = setup.localities;
        bytes calldata edges = setup.edges;
        if (localities.length % 2 != 0 || edges.length % 4 != 0) revert MalformedGame();
        if (setup.coalitions == 0 || setup.cap == 0) revert MalformedGame();
        (uint256 parties, uint256 count) = (localities.length / 2, edges.length / 4);
        uint256 coalitions = setup.coalitions;
        if (parties > MAX_PARTIES || count > MAX_EDGES || coalitions > MAX_COALITIONS) {
            revert GameTooLarge(parties, count, coalitions);
        }
        uint256 seats = coalitions * setup.cap;
        if (parties > seats) revert TooManyParties(parties, seats);

        uint256 previous;
        for (uint256 edge; edge < count; ++edge) {
            uint256 pair = edges.longAt(edge);
            uint256 high = pair & 0xffff;
            if (pair <= previous || pair >> 16 >= high || high >= parties) revert InvalidEdge(edge);
            previous = pair;
        }

        seats = coalitions * setup.localityLimit;
        Table sizes = Packed.table(parties);
        for (uint256 party; party < parties; ++party) {
            uint256 locality = localities.shortAt(party);
            if (locality >= parties) revert InvalidLocality(party);
            if (seats != 0 && sizes.get(locality) == seats) revert CrowdedLocality(locality, seats);
            sizes.set(locality, sizes.get(locality) + 1);
        }
    }

    /// @inheritdoc IGame
    function play(
        GameSetup calldata setup,
        bytes calldata saved,
        uint256 gasBudget
    ) external view returns (bool stable, bytes memory progress) {
        uint256 gasAtStart = gasleft();
        uint256 parties = setup.localities.length / 2;
        if (
            setup.scores.length != 4 * parties ||
            (setup.previous.length != 0 && setup.previous.length != 2 * parties) ||
            (saved.length != 0 && saved.length != 4 * parties + 4)
        ) revert MalformedGame();

        uint256[] memory players = _playersInTurn(setup);
        Ties memory ties = Adjacency.build(setup, Affinity.byTier(setup));
        (Board memory board, uint256 turn, uint256 quiet) = _resume(setup, players, saved);
        // Gas only falls, and `quiet` stops at the number of players.
        unchecked {
            while (quiet < players.length) {
                quiet = Dynamics.takeTurn(board, ties, players[turn]) ? 0 : quiet + 1;
                turn = addmod(turn, 1, players.length);
                if (gasAtStart - gasleft() >= gasBudget) break;
            }
        }
        stable = quiet == players.length;
        progress = _save(board, stable, turn, quiet);
    }

    /// @dev A Fisher-Yates shuffle, less those who sit out. The seed is public, so a linear
    /// congruence is random enough.
    function _playersInTurn(
        GameSetup calldata setup
    ) private pure returns (uint256[] memory players) {
        bytes calldata scores = setup.scores;
        uint256 parties = scores.length / 4;
        players = new uint256[](parties);
        Table order = Packed.table(parties);
        uint256 state = uint256(setup.seed);
        uint256 count;
        // The state is meant to wrap round.
        unchecked {
            for (uint256 turn; turn < parties; ++turn) {
                state = uint64(state * MULTIPLIER + 1);
                uint256 other = (state >> 32) % (turn + 1);
                order.set(turn, order.get(other));
                order.set(other, turn);
            }
            for (uint256 turn; turn < parties; ++turn) {
                if (scores.longAt(order.get(turn)) != SITS_OUT) players[count++] = order.get(turn);
            }
        }
        assembly ("memory-safe") {
            mstore(players, count) // drops the unused tail
        }
    }

    function _resume(
        GameSetup calldata setup,
        uint256[] memory players,
        bytes calldata saved
    ) private pure returns (Board memory board, uint256 turn, uint256 quiet) {
        if (saved.length == 0) return (Seating.starting(setup, players), 0, 0);
        board = Seating.empty(setup);
        uint256 parties = board.parties;
        for (uint256 party; party < parties; ++party) {
            uint256 coalition = saved.shortAt(party);
            if (coalition != NOWHERE) board.sit(party, coalition, saved.shortAt(parties + party));
        }
        return (board, saved.shortAt(2 * parties), saved.shortAt(2 * parties + 1));
    }

    function _save(
        Board memory board,
        bool stable,
        uint256 turn,
        uint256 quiet
    ) private pure returns (bytes memory progress) {
        uint256 parties = board.parties;
        progress = new bytes(stable ? 2 * parties : 4 * parties + 4);
        Table cells = progress.over();
        for (uint256 party; party < parties; ++party) {
            cells.setShort(party, board.coalition.get(party));
            if (!stable) cells.setShort(parties + party, board.seat.get(party));
        }
        if (stable) return progress;
        cells.setShort(2 * parties, turn);
        cells.setShort(2 * parties + 1, quiet);
    }
}
