// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {Blocks} from "../federation/Blocks.sol";
import {Federation} from "../federation/Federation.sol";
import {IGame} from "../game/IGame.sol";
import {Graph, Partitions} from "./Partitions.sol";
import {Phases} from "./Phases.sol";

/// @title The members' graph and scores, and the partition that the game makes of them
abstract contract Coalitions is Federation, Phases {
    IGame private immutable GAME;
    Partitions private immutable PARTITIONS;

    /// @dev The block of the graph's event; 0 while the members have changed since.
    uint256 internal _graphBlock;
    /// @dev Complemented, so that an untouched entry reads as the game's "sits out".
    mapping(uint32 round => uint32[MAX_MEMBERS]) private _complementedScores;

    event GraphSet(address[] members, Graph graph);
    event GamePaused(uint32 indexed round);
    /// @param previous The partition from which the game started; empty after a fresh start.
    event Partitioned(uint32 indexed round, bytes previous, bytes partition);

    constructor(IGame game_) {
        GAME = game_;
        PARTITIONS = new Partitions(game_);
    }

    /// @notice Sets the graph. It is needed before the first round, and after members change.
    function setGraph(Graph calldata graph) external onlyOrganizer betweenRounds {
        PARTITIONS.setGraph(graph);
        _graphBlock = Blocks.current();
        emit GraphSet(members(), graph);
    }

    /// @notice Plays the game on, for about `gasBudget` gas and at least one turn. Anyone may call,
    /// and the partition does not depend on how the work is split.
    function partition(uint32 round, uint256 gasBudget) external during(round, Phase.Partition) {
        _play(round, gasBudget);
    }

    function game() external view returns (IGame) {
        return GAME;
    }

    function isBetweenRounds() public view override returns (bool) {
        return _clock.phase == Phase.Open;
    }

    function _recordScore(uint32 round, uint256 number, uint32 score) internal {
        _complementedScores[round][number] = ~score;
    }

    function _play(uint32 round, uint256 gasBudget) internal {
        uint32[MAX_MEMBERS] storage scores = _complementedScores[round];
        uint256 count = _memberCount();
        bytes memory packed = _packed(scores, count);
        (bytes memory previous, bytes memory found) = PARTITIONS.play(round, packed, gasBudget);
        if (found.length == 0) {
            _renewDeadline();
            emit GamePaused(round);
            return;
        }
        // Storage that one transaction both takes and clears is refunded.
        for (uint256 i = 0; i < count; i++) {
            delete scores[i];
        }
        emit Partitioned(round, previous, found);
        _start(Phase.Exchange);
    }

    function _afterAdmission() internal virtual override {
        PARTITIONS.addMember();
        _graphBlock = 0;
    }

    function _afterRemoval(uint256 number) internal override {
        PARTITIONS.removeMember(number);
        _graphBlock = 0;
    }

    function _packed(
        uint32[MAX_MEMBERS] storage scores,
        uint256 count
    ) private view returns (bytes memory packed) {
        packed = new bytes(4 * count + 28); // room for the last word written
        for (uint256 i = 0; i < count; i++) {
            bytes4 score = bytes4(~scores[i]);
            assembly ("memory-safe") {
                mstore(add(add(packed, 32), mul(i, 4)), score)
            }
        }
        assembly ("memory-safe") {
            // Drop the spare room.
            mstore(packed, mul(count, 4))
        }
    }
}
