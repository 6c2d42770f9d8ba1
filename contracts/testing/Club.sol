// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {Membership} from "../federation/Membership.sol";

/// @title Membership with no protocol, for the tests of the client's calls
contract Club is Membership {
    bool private _inRound;

    function setRound(bool inRound) external {
        _inRound = inRound;
    }

    function isBetweenRounds() public view override returns (bool) {
        return !_inRound;
    }
}
