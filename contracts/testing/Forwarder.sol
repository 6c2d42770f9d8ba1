// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

/// @title For tests: makes one call from its constructor, when its address has no code yet
contract Forwarder {
    constructor(address target, bytes memory data) {
        // solhint-disable-next-line avoid-low-level-calls
        (bool done, bytes memory reason) = target.call(data);
        assembly ("memory-safe") {
            // Pass a refusal on as it is.
            if iszero(done) {
                revert(add(reason, 32), mload(reason))
            }
        }
    }
}
