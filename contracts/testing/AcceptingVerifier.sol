// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {IVerifier} from "../verifier/IVerifier.sol";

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
}
