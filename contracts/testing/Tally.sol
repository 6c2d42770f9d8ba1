// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

/// @title A counter that shows how often a transaction took effect.
/// @author The Covey authors
/// @notice For the tests of the client's chain access.
contract Tally {
    /// @notice The sum of all that was added.
    uint256 public total;

    /// @notice Something was added.
    /// @param amount How much.
    event Added(uint256 indexed amount);

    error TooMuch(uint256 amount, uint256 limit);

    /// @notice Adds to the total.
    /// @param amount At most 100.
    function add(uint256 amount) external {
        if (amount > 100) revert TooMuch(amount, 100);
        total += amount;
        emit Added(amount);
    }
}
