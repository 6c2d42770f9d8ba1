// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {IVerifier} from "../verifier/IVerifier.sol";

/// @title For tests of the phase logic only: accepts every proof but an empty one and 0xff
/// @notice A pairing is two words: the hash of what it must be checked with, and that of the proof.
contract AcceptingVerifier is IVerifier {
    bytes32 private constant FALSE_PROOF = keccak256(hex"ff");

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

    function pendingPairing(
        bytes32,
        bytes calldata circuit,
        bytes calldata,
        bytes calldata batch,
        bytes calldata,
        bytes calldata proof,
        uint256 sharedBytes,
        uint256 hint
    ) external pure returns (bytes memory, uint256) {
        require(proof.length != 0, EmptyProof());
        bytes32 needed = keccak256(bytes.concat(circuit, batch[:sharedBytes]));
        return (abi.encode(needed, keccak256(proof)), hint);
    }

    function pairingsHold(
        bytes calldata circuit,
        bytes calldata shared,
        bytes calldata pairings
    ) external pure returns (bool) {
        bytes32 given = keccak256(bytes.concat(circuit, shared));
        for (uint256 at = 0; at < pairings.length; at += 64) {
            (bytes32 needed, bytes32 proof) = abi.decode(pairings[at:], (bytes32, bytes32));
            if (needed != given || proof == FALSE_PROOF) return false;
        }
        return true;
    }
}
