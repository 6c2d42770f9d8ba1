// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {Bls} from "./Bls.sol";
import {Panel} from "./Panel.sol";
import {Verdict} from "./Verdict.sol";

/// @title Checks a relay's tickets, sizes its panels and gives its verdicts. Stateless.
/// @notice It is deployed apart, since the aggregator and its constructor have no room for it.
contract Judge is Bls, Panel {
    function accepts(
        Verdict.Bar calldata bar,
        int64[] calldata votes
    ) external pure returns (bool) {
        return Verdict.accepts(bar, votes);
    }
}
