// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {Federation} from "../federation/Federation.sol";

/// @title A federation with members and no rounds, for the tests of the client's calls
contract Club is Federation {
    bool private _inRound;

    constructor() Federation(Protocol.Exchange, keccak256(""), 0) {}

    function setRound(bool inRound) external {
        _inRound = inRound;
    }

    function isBetweenRounds() public view override returns (bool) {
        return !_inRound;
    }

    function _areRoundsOver() internal pure override returns (bool) {
        return false;
    }
}
