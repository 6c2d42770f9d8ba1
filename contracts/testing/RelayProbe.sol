// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {HashToCurve} from "../relay/HashToCurve.sol";
import {Verdict} from "../relay/Verdict.sol";
import {Weights} from "../relay/Weights.sol";

/// @title Opens the relay's libraries to differential tests
contract RelayProbe {
    function hash(
        bytes32 message,
        bytes calldata domain
    ) external view returns (uint256[2] memory) {
        return HashToCurve.hash(message, domain);
    }

    function map(uint256 u) external view returns (uint256[2] memory) {
        return HashToCurve.map(u);
    }

    function add(
        uint256[2] calldata a,
        uint256[2] calldata b
    ) external view returns (uint256[2] memory) {
        return HashToCurve.add(a, b);
    }

    function weights(uint32[] calldata declared) external pure returns (uint8[] memory found) {
        uint32 median = Weights.median(declared);
        found = new uint8[](declared.length);
        for (uint256 i = 0; i < declared.length; i++) {
            found[i] = Weights.weight(declared[i], median);
        }
    }

    function accepts(
        Verdict.Bar[] calldata bars,
        int64[][] calldata votes
    ) external pure returns (bool[] memory verdicts) {
        verdicts = new bool[](bars.length);
        for (uint256 i = 0; i < bars.length; i++) {
            verdicts[i] = Verdict.accepts(bars[i], votes[i]);
        }
    }
}
