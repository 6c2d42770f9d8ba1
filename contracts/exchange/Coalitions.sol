// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {Blocks} from "../federation/Blocks.sol";
import {Federation} from "../federation/Federation.sol";
import {GameSetup, IGame} from "../game/IGame.sol";
import {CodeStore} from "./CodeStore.sol";
import {Phases} from "./Phases.sol";

/// @title The members' graph and scores, and the partition that the game makes of them
abstract contract Coalitions is Federation, Phases {
    using CodeStore for address[];

    /// @notice The game's fixed inputs, as in `GameSetup`. Parties are members, by their numbers.
    /// @param freshStart Whether each game starts from a new deal, not from the last partition.
    struct Graph {
        uint16 coalitions;
        uint16 cap;
        uint16 localityLimit;
        bool freshStart;
        bytes localities;
        bytes edges;
    }

    IGame private immutable GAME;

    /// @dev The block of the graph's event; 0 while the members have changed since.
    uint256 internal _graphBlock;
    address[] private _graph;
    /// @dev Complemented, so that an untouched entry reads as the game's "sits out".
    mapping(uint32 round => uint32[MAX_MEMBERS]) private _complementedScores;
    /// @dev Two bytes a member: its coalition in the latest game, or 0xffff.
    bytes private _partition;
    /// @dev By round, so that a game that was given up is never resumed.
    mapping(uint32 round => address[]) private _progress;

    event GraphSet(address[] members, Graph graph);
    event GamePaused(uint32 indexed round);
    /// @param previous The partition from which the game started; empty after a fresh start.
    event Partitioned(uint32 indexed round, bytes previous, bytes partition);

    error WrongPartyCount(uint256 members);

    constructor(IGame game_) {
        GAME = game_;
    }

    /// @notice Sets the graph. It is needed before the first round, and after members change.
    function setGraph(Graph calldata graph) external onlyOrganizer betweenRounds {
        uint256 count = _memberCount();
        require(count != 0 && graph.localities.length == 2 * count, WrongPartyCount(count));
        GAME.validate(_setupOf(graph));
        delete _graph;
        _graph.write(abi.encode(graph));
        _graphBlock = Blocks.current();
        emit GraphSet(members(), graph);
    }

    /// @notice Plays the game on, for about `gasBudget` gas and at least one turn. Anyone may call,
    /// and the partition does not depend on how the work is split.
    function partition(uint32 round, uint256 gasBudget) external during(round, Phase.Partition) {
        Graph memory graph = abi.decode(_graph.read(), (Graph));
        GameSetup memory setup = _setupOf(graph);
        setup.seed = keccak256(abi.encode(block.chainid, address(this), round));
        setup.scores = _packedScores(round);
        if (!graph.freshStart) setup.previous = _partition;
        (bool stable, bytes memory progress) = GAME.play(setup, _progress[round].read(), gasBudget);
        delete _progress[round];
        if (stable) {
            _partition = progress;
            emit Partitioned(round, setup.previous, progress);
            _start(Phase.Exchange);
        } else {
            _progress[round].write(progress);
            _renewDeadline();
            emit GamePaused(round);
        }
    }

    function game() external view returns (IGame) {
        return GAME;
    }

    function isBetweenRounds() public view override returns (bool) {
        return _clock.phase == Phase.Open;
    }

    function _recordScore(uint32 round, address party, uint32 score) internal {
        _complementedScores[round][_numberOf(party)] = ~score;
    }

    function _afterAdmission() internal virtual override {
        _partition.push(0xff);
        _partition.push(0xff);
        _graphBlock = 0;
    }

    /// @dev The member who takes over the number keeps its own coalition.
    function _afterRemoval(uint256 number) internal override {
        for (uint256 i = 2; i > 0; i--) {
            _partition[2 * number + i - 1] = _partition[_partition.length - 1];
            _partition.pop();
        }
        _graphBlock = 0;
    }

    function _packedScores(uint32 round) private view returns (bytes memory packed) {
        uint32[MAX_MEMBERS] storage scores = _complementedScores[round];
        uint256 count = _memberCount();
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

    function _setupOf(Graph memory graph) private pure returns (GameSetup memory setup) {
        setup.coalitions = graph.coalitions;
        setup.cap = graph.cap;
        setup.localityLimit = graph.localityLimit;
        setup.localities = graph.localities;
        setup.edges = graph.edges;
    }
}
