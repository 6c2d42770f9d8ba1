// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {GameSetup} from "./IGame.sol";
import {Packed, Table} from "./Packed.sol";

uint256 constant NOWHERE = 0xffff;
uint256 constant SITS_OUT = 0xffffffff;

/// @notice Who sits where during a game.
struct Board {
    uint256 parties;
    uint256 coalitions;
    uint256 cap;
    uint256 localityLimit;
    Table locality; // by party; all zero when there is no limit
    Table coalition; // by party; NOWHERE while it has none
    Table seat; // by party: its place in its coalition's row of `members`
    Table size; // by coalition
    Table members; // shorts, one row of `cap` a coalition
    Table crowds; // shorts, by locality and coalition: how many sit there
}

using Seating for Board global;

/// @title What the limits allow, and the partition that a game starts from
/// @dev The twin of coalition/game/board.py. All arithmetic is on counts below 2^16.
library Seating {
    using Packed for bytes;

    function empty(GameSetup calldata setup) internal pure returns (Board memory board) {
        uint256 parties = setup.localities.length / 2;
        board.parties = parties;
        board.coalitions = setup.coalitions;
        board.cap = setup.cap < parties ? setup.cap : parties;
        board.localityLimit = setup.localityLimit;
        board.locality = Packed.table(parties);
        board.coalition = Packed.table(parties);
        board.seat = Packed.table(parties);
        board.size = Packed.table(board.coalitions);
        board.members = Packed.table((board.coalitions * board.cap) / 16 + 2);
        bytes calldata localities = setup.localities;
        uint256 highest;
        for (uint256 party; party < parties; ++party) {
            board.coalition.set(party, NOWHERE);
            if (board.localityLimit == 0) continue;
            uint256 locality = localities.shortAt(party);
            board.locality.set(party, locality);
            if (locality > highest) highest = locality;
        }
        board.crowds = Packed.table(((highest + 1) * board.coalitions) / 16 + 2);
    }

    /// @notice Seats `players`, given in turn order, where they sat before; failing that, deals.
    function starting(
        GameSetup calldata setup,
        uint256[] memory players
    ) internal pure returns (Board memory board) {
        board = empty(setup);
        if (setup.previous.length != 0 && _carryOver(board, players, setup.previous)) return board;
        for (uint256 turn; turn < players.length; ++turn) {
            if (board.coalition.get(players[turn]) != NOWHERE) leave(board, players[turn]);
        }
        _deal(board, players);
    }

    function admits(
        Board memory board,
        uint256 coalition,
        uint256 party
    ) internal pure returns (bool) {
        return board.size.get(coalition) < board.cap && !isCrowded(board, coalition, party);
    }

    /// @notice Whether `coalition` holds as many parties of `party`'s locality as it may.
    function isCrowded(
        Board memory board,
        uint256 coalition,
        uint256 party
    ) internal pure returns (bool) {
        return
            board.localityLimit != 0 &&
            board.crowds.getShort(_crowd(board, coalition, party)) >= board.localityLimit;
    }

    function join(Board memory board, uint256 party, uint256 coalition) internal pure {
        sit(board, party, coalition, board.size.get(coalition));
    }

    function sit(Board memory board, uint256 party, uint256 coalition, uint256 seat) internal pure {
        unchecked {
            board.coalition.set(party, coalition);
            board.seat.set(party, seat);
            board.members.setShort(coalition * board.cap + seat, party);
            board.size.set(coalition, board.size.get(coalition) + 1);
            uint256 crowd = _crowd(board, coalition, party);
            board.crowds.setShort(crowd, board.crowds.getShort(crowd) + 1);
        }
    }

    /// @notice Takes `party` out of its coalition, whose last member takes the free seat.
    function leave(Board memory board, uint256 party) internal pure {
        unchecked {
            uint256 coalition = board.coalition.get(party);
            uint256 size = board.size.get(coalition) - 1;
            uint256 last = board.members.getShort(coalition * board.cap + size);
            board.size.set(coalition, size);
            board.seat.set(last, board.seat.get(party));
            board.members.setShort(coalition * board.cap + board.seat.get(party), last);
            uint256 crowd = _crowd(board, coalition, party);
            board.crowds.setShort(crowd, board.crowds.getShort(crowd) - 1);
        }
    }

    /// @dev Seats those who can keep their coalition, then the rest in rotation. False if nobody
    /// had one, or if somebody fits nowhere.
    function _carryOver(
        Board memory board,
        uint256[] memory players,
        bytes calldata previous
    ) private pure returns (bool known) {
        for (uint256 turn; turn < players.length; ++turn) {
            uint256 party = players[turn];
            uint256 before = previous.shortAt(party);
            known = known || before != NOWHERE;
            if (before < board.coalitions && admits(board, before, party)) {
                join(board, party, before);
            }
        }
        if (!known) return false;
        uint256 target = board.coalitions - 1;
        for (uint256 turn; turn < players.length; ++turn) {
            uint256 party = players[turn];
            for (uint256 tried; board.coalition.get(party) == NOWHERE; ++tried) {
                if (tried == board.coalitions) return false;
                target = addmod(target, 1, board.coalitions);
                if (admits(board, target, party)) join(board, party, target);
            }
        }
    }

    /// @dev Deals one locality after another, which keeps within the limits if any partition does.
    function _deal(Board memory board, uint256[] memory players) private pure {
        // Each locality's players as a linked list in turn order. A link is a party plus one.
        Table first = Packed.table(board.parties);
        Table next = Packed.table(board.parties);
        for (uint256 turn = players.length; turn != 0; --turn) {
            uint256 party = players[turn - 1];
            next.set(party, first.get(board.locality.get(party)));
            first.set(board.locality.get(party), party + 1);
        }
        uint256 target;
        for (uint256 turn; turn < players.length; ++turn) {
            uint256 locality = board.locality.get(players[turn]);
            for (uint256 link = first.get(locality); link != 0; link = next.get(link - 1)) {
                join(board, link - 1, target);
                target = addmod(target, 1, board.coalitions);
            }
            first.set(locality, 0);
        }
    }

    function _crowd(
        Board memory board,
        uint256 coalition,
        uint256 party
    ) private pure returns (uint256) {
        unchecked {
            return board.locality.get(party) * board.coalitions + coalition;
        }
    }
}
