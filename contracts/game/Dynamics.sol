// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {Board, NOWHERE} from "./Board.sol";
import {Heap} from "./Heap.sol";
import {Table} from "./Packed.sol";
import {Ties} from "./Ties.sol";

/// @title One party's turn
/// @notice A party's utility is, up to a constant, the pull of its coalition: the sum of its signed
/// edges into it. Every step raises the sum of the edges inside coalitions, so the game ends.
/// @dev The twin of coalition/game/dynamics.py. Counts stay below 2^16 and pulls below 2^80, so
/// nothing overflows.
library Dynamics {
    /// @return changed Whether the party moved or swapped.
    function takeTurn(
        Board memory board,
        Ties memory ties,
        uint256 party
    ) internal pure returns (bool changed) {
        if (ties.content.get(party) != 0) return false;
        _tally(board, ties, party);
        ties.content.set(party, 1); // until it meets a coalition that it would rather be in
        (uint256 target, uint256 partner) = _bestStep(board, ties, party);
        for (uint256 index; index < ties.nearCount; ++index) ties.pull.set(ties.near.get(index), 0);
        changed = target != NOWHERE;
        if (changed) _step(board, ties, party, target, partner);
    }

    /// @dev Lists the coalitions that hold a neighbour of `party`, and sums their pulls.
    function _tally(Board memory board, Ties memory ties, uint256 party) private pure {
        uint256 seen;
        uint256 count;
        (uint256 edge, uint256 last) = ties.edgesOf(party);
        unchecked {
            for (; edge < last; ++edge) {
                uint256 coalition = board.coalition.get(ties.neighbour(edge));
                ties.pull.shift(coalition, ties.weightOf(edge));
                if ((seen >> coalition) & 1 == 0) ties.near.set(count++, coalition);
                seen |= 1 << coalition;
            }
        }
        ties.nearCount = count;
    }

    /// @dev The best coalition that `party` can enter, and its partner if it cannot just move.
    function _bestStep(
        Board memory board,
        Ties memory ties,
        uint256 party
    ) private pure returns (uint256 target, uint256 partner) {
        int256 own = ties.pullOf(board.coalition.get(party));
        uint256 tempting = _rank(ties, own);
        if (tempting != 0) ties.content.set(party, 0);
        while (tempting != 0) {
            (target, partner) = _enter(board, ties, party, Heap.pop(ties.ranks, --tempting));
            if (target != NOWHERE) return (target, partner);
        }

        // A coalition can also be better for the very reason that a foe leaves it.
        (uint256 edge, uint256 last) = ties.edgesOf(party);
        for (; edge < last; ++edge) {
            if (ties.weightOf(edge) >= 0) continue;
            partner = ties.neighbour(edge);
            target = board.coalition.get(partner);
            if (target == board.coalition.get(party)) continue;
            unchecked {
                if (ties.pullOf(target) - ties.weightOf(edge) <= own) continue;
            }
            ties.content.set(party, 0);
            if (_canSwap(board, ties, party, partner)) return (target, partner);
        }
        return (NOWHERE, NOWHERE);
    }

    /// @dev Heaps the coalitions that pull more than `own`. A rank is the pull, then a byte that
    /// puts the first found first, then the coalition. The rank 0 stands for all that pull zero.
    /// Searching the list again for each pull would let a hub's turn outgrow a transaction.
    function _rank(Ties memory ties, int256 own) private pure returns (uint256 count) {
        unchecked {
            if (own < 0) Heap.push(ties.ranks, count++, 0);
            for (uint256 index; index < ties.nearCount; ++index) {
                uint256 coalition = ties.near.get(index);
                int256 pull = ties.pullOf(coalition);
                if (pull <= own || pull == 0) continue;
                int256 rank = (pull << 16) | int256(((255 - index) << 8) | coalition);
                Heap.push(ties.ranks, count++, rank);
            }
        }
    }

    /// @dev The first coalition of that rank that `party` can move or swap into.
    function _enter(
        Board memory board,
        Ties memory ties,
        uint256 party,
        int256 rank
    ) private pure returns (uint256 target, uint256 partner) {
        // Only a pull of zero can come from a coalition that holds no neighbour.
        uint256 candidates = rank == 0 ? board.coalitions : 1;
        uint256 first = rank == 0 ? board.coalition.get(party) : uint256(rank) & 0xff;
        for (uint256 index; index < candidates; ++index) {
            target = addmod(first, index, board.coalitions);
            if (ties.pullOf(target) != rank >> 16) continue;
            if (board.admits(target, party)) return (target, NOWHERE);
            partner = _findPartner(board, ties, party, target);
            if (partner != NOWHERE) return (target, partner);
        }
        return (NOWHERE, NOWHERE);
    }

    /// @dev The first member of `target` who can swap with `party`, going round the seats. Each
    /// party starts at another seat, or those who refuse would gather where all searches begin.
    function _findPartner(
        Board memory board,
        Ties memory ties,
        uint256 party,
        uint256 target
    ) private pure returns (uint256) {
        uint256 home = 1 << board.coalition.get(party);
        uint256 size = board.size.get(target);
        bool crowded = board.isCrowded(target, party);
        unchecked {
            Table row = Table.wrap(Table.unwrap(board.members) + 2 * target * board.cap);
            for (uint256 step = party; step < party + size; ++step) {
                uint256 other = row.getShort(addmod(step, 0, size));
                if (crowded && board.locality.get(other) != board.locality.get(party)) continue;
                uint256 reach = ties.reach.get(other);
                if (reach == 0) ties.reach.set(other, reach = _reach(board, ties, other));
                if (reach & home == 0) continue;
                if (_canSwap(board, ties, party, other)) return other;
            }
        }
        return NOWHERE;
    }

    /// @dev The coalitions that `party` might accept, as bits. One that is drawn to its own accepts
    /// another only for friends who outweigh that.
    function _reach(
        Board memory board,
        Ties memory ties,
        uint256 party
    ) private pure returns (uint256 friendly) {
        uint256 home = board.coalition.get(party);
        int256 inside;
        int256 outside;
        (uint256 edge, uint256 last) = ties.edgesOf(party);
        unchecked {
            for (; edge < last; ++edge) {
                uint256 coalition = board.coalition.get(ties.neighbour(edge));
                if (coalition == home) {
                    inside += ties.weightOf(edge);
                } else if (ties.weightOf(edge) > 0) {
                    outside += ties.weightOf(edge);
                    friendly |= 1 << coalition;
                }
            }
        }
        if (inside <= 0) return type(uint256).max;
        return (1 << home) | (outside >= inside ? friendly : 0);
    }

    /// @dev Whether `party` gains, `other` does not lose, and the limits hold. Their edge stays
    /// cut.
    function _canSwap(
        Board memory board,
        Ties memory ties,
        uint256 party,
        uint256 other
    ) private pure returns (bool) {
        uint256 home = board.coalition.get(party);
        uint256 target = board.coalition.get(other);
        int256 mutual;
        int256 gain;
        (uint256 edge, uint256 last) = ties.edgesOf(other);
        unchecked {
            for (; edge < last; ++edge) {
                uint256 neighbour = ties.neighbour(edge);
                if (neighbour == party) mutual = ties.weightOf(edge);
                else if (board.coalition.get(neighbour) == home) gain += ties.weightOf(edge);
                else if (board.coalition.get(neighbour) == target) gain -= ties.weightOf(edge);
            }
            if (gain < 0 || ties.pullOf(target) - mutual <= ties.pullOf(home)) return false;
        }
        if (board.locality.get(party) == board.locality.get(other)) return true;
        return !board.isCrowded(target, party) && !board.isCrowded(home, other);
    }

    function _step(
        Board memory board,
        Ties memory ties,
        uint256 party,
        uint256 target,
        uint256 partner
    ) private pure {
        uint256 home = board.coalition.get(party);
        board.leave(party);
        ties.forgetAround(party);
        if (partner != NOWHERE) {
            board.leave(partner);
            ties.forgetAround(partner);
            board.join(partner, home);
        }
        board.join(party, target);
    }
}
