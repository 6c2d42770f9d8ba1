// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {Turns} from "./Turns.sol";

/// @title What the parts of a relay ask of their aggregator
interface IRelay {
    /// @notice Reverts unless the member is awaited in this step. It is then awaited no longer.
    function beginAction(address account, uint32 round, uint8 attempt, Turns.Phase phase) external;

    /// @notice Counts the action, and ends the phase if it was the last.
    function endAction() external;

    /// @notice The next round that can open. It reverts once the last has ended.
    function comingRound() external view returns (uint32);

    function members() external view returns (address[] memory);

    function accountOf(address key) external view returns (address);

    function isAway(address account) external view returns (bool);

    function isMember(address account) external view returns (bool);
}
