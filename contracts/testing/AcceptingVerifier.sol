// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {IVerifier, Pairing} from "../verifier/IVerifier.sol";

/// @title For tests of the phase logic only: accepts every proof but an empty one
contract AcceptingVerifier is IVerifier {
    error EmptyProof();

    function verify(
        bytes32,
        bytes calldata,
        bytes calldata,
        bytes calldata,
        bytes calldata,
        bytes calldata proof
    ) external pure {
        require(proof.length != 0, EmptyProof());
    }

    /// @dev The proof that is the one byte 0xff gives a pairing that fails.
    function pendingPairing(
        bytes32,
        bytes calldata,
        bytes calldata,
        bytes calldata,
        bytes calldata,
        bytes calldata proof
    ) external pure returns (Pairing memory pairing) {
        require(proof.length != 0, EmptyProof());
        if (proof.length == 1 && proof[0] == 0xff) (pairing.leftX, pairing.leftY) = (1, 2);
    }

    function pairingsHold(
        uint256[4] calldata,
        Pairing[] calldata pending
    ) external pure returns (bool) {
        for (uint256 number = 0; number < pending.length; number++) {
            if (pending[number].leftX != 0) return false;
        }
        return true;
    }
}
