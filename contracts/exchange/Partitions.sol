// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {GameSetup, IGame} from "../game/IGame.sol";
import {CodeStore, Stored} from "./CodeStore.sol";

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

/// @title Keeps a federation's graph and latest partition, and has the game played on them
/// @notice The aggregator creates it, since one contract cannot hold all the code. Nobody else may
/// call it, and the aggregator emits what comes of it.
contract Partitions {
    address private immutable AGGREGATOR = msg.sender;
    IGame private immutable GAME;

    Stored private _graph;
    /// @dev Two bytes a member: its coalition in the latest game, or 0xffff.
    bytes private _partition;
    /// @dev By round, so that a game that was given up is never resumed.
    mapping(uint32 round => Stored) private _progress;

    error NotAggregator(address caller);
    error WrongPartyCount(uint256 members);

    modifier onlyAggregator() {
        require(msg.sender == AGGREGATOR, NotAggregator(msg.sender));
        _;
    }

    constructor(IGame game) {
        GAME = game;
    }

    function setGraph(Graph calldata graph) external onlyAggregator {
        uint256 length = _partition.length;
        require(length != 0 && graph.localities.length == length, WrongPartyCount(length / 2));
        GAME.validate(_setupOf(graph));
        _graph = CodeStore.write(abi.encode(graph));
    }

    function addMember() external onlyAggregator {
        _partition.push(0xff);
        _partition.push(0xff);
    }

    /// @notice The last member takes over the number, and keeps its own coalition.
    function removeMember(uint256 number) external onlyAggregator {
        for (uint256 i = 2; i > 0; i--) {
            _partition[2 * number + i - 1] = _partition[_partition.length - 1];
            _partition.pop();
        }
    }

    /// @notice Plays a round's game on, as `IGame.play` does.
    /// @return previous The partition from which the game started; empty after a fresh start.
    /// @return partition Empty until the game is over.
    function play(
        uint32 round,
        bytes calldata scores,
        uint256 gasBudget
    ) external onlyAggregator returns (bytes memory previous, bytes memory partition) {
        Graph memory graph = abi.decode(_graph.read(), (Graph));
        GameSetup memory setup = _setupOf(graph);
        setup.seed = keccak256(abi.encode(block.chainid, AGGREGATOR, round));
        setup.scores = scores;
        if (!graph.freshStart) setup.previous = _partition;
        (bool stable, bytes memory progress) = GAME.play(setup, _progress[round].read(), gasBudget);
        if (stable) {
            _partition = progress;
            return (setup.previous, progress);
        }
        _progress[round] = CodeStore.write(progress);
    }

    function _setupOf(Graph memory graph) private pure returns (GameSetup memory setup) {
        setup.coalitions = graph.coalitions;
        setup.cap = graph.cap;
        setup.localityLimit = graph.localityLimit;
        setup.localities = graph.localities;
        setup.edges = graph.edges;
    }
}
