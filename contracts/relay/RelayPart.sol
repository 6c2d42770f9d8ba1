// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {IVerifier} from "../verifier/IVerifier.sol";
import {IRelay} from "./IRelay.sol";
import {Turns} from "./Turns.sol";

/// @title A contract that a relay's aggregator creates, since one cannot hold all the code
/// @notice Members call a part directly. The aggregator keeps the clock, and says who is awaited.
abstract contract RelayPart {
    IRelay internal immutable RELAY = IRelay(msg.sender);
    IVerifier internal immutable VERIFIER;

    error NotAggregator(address caller);
    error KeyRetired();

    modifier onlyAggregator() {
        require(msg.sender == address(RELAY), NotAggregator(msg.sender));
        _;
    }

    /// @dev Makes the call the sender's one action in this step.
    modifier acting(uint32 round, uint8 attempt, Turns.Phase phase) {
        RELAY.beginAction(_caller(), round, attempt, phase);
        _;
        RELAY.endAction();
    }

    constructor(IVerifier verifier) {
        VERIFIER = verifier;
    }

    /// @dev The account for which the sender's key speaks.
    function _caller() internal view returns (address account) {
        account = RELAY.accountOf(msg.sender);
        require(account != address(0), KeyRetired());
    }
}
