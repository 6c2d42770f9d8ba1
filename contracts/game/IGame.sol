// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

/// @notice Everything that decides one round's partition. Parties are numbered from zero, and all
/// packed numbers are big-endian.
/// @param seed Fixes the order of turns.
/// @param coalitions How many coalitions there are.
/// @param cap The most parties in one coalition.
/// @param localityLimit The most parties of one locality in one coalition; 0 for no limit.
/// @param localities Two bytes a party, each below the number of parties.
/// @param edges Four bytes an edge: the lower party, then the higher. Strictly ascending.
/// @param scores Four bytes a party; 0xffffffff for a party that sits the round out.
/// @param previous Two bytes a party: its last coalition, or 0xffff for none. May be empty.
struct GameSetup {
    bytes32 seed;
    uint16 coalitions;
    uint16 cap;
    uint16 localityLimit;
    bytes localities;
    bytes edges;
    bytes scores;
    bytes previous;
}

/// @title The party-affiliation game
/// @notice Stateless, so one deployment serves every federation.
interface IGame {
    error MalformedGame();
    error GameTooLarge(uint256 parties, uint256 edges, uint256 coalitions);
    error InvalidEdge(uint256 index);
    error InvalidLocality(uint256 party);
    error TooManyParties(uint256 parties, uint256 seats);
    error CrowdedLocality(uint256 locality, uint256 seats);

    /// @notice Reverts unless the graph is well formed and has a partition when everyone plays, and
    /// so whoever sits out. Ignores the seed, the scores and the previous partition.
    /// @param setup The game.
    function validate(GameSetup calldata setup) external pure;

    /// @notice Plays until the partition is stable or the budget is spent. The result does not
    /// depend on how the work is split between calls.
    /// @param setup A game that passed `validate`; the same in every call.
    /// @param saved What the last call returned as `progress`; empty in the first.
    /// @param gasBudget No turn but the call's first starts once this much gas is spent.
    /// @return stable Whether the game is over.
    /// @return progress If stable, two bytes a party: its coalition, or 0xffff if it sat out.
    /// Otherwise the state to resume from.
    function play(
        GameSetup calldata setup,
        bytes calldata saved,
        uint256 gasBudget
    ) external view returns (bool stable, bytes memory progress);
}
