// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

/// @dev All that is left to check of a proof: that the left point of G1 is tau times the right one.
struct Pairing {
    uint256 leftX;
    uint256 leftY;
    uint256 rightX;
    uint256 rightY;
}

/// @title Verifies how a committed, private network classifies a batch
/// @author The Covey authors
/// @notice One deployment serves every architecture: the circuit is data.
interface IVerifier {
    /// @notice Returns if the proof is valid for exactly these values, and reverts otherwise.
    /// @dev The caller answers for the circuit, the model and the batch being the agreed ones.
    /// @param context Whatever the proof must be bound to: chain, contract, round and party.
    /// @param circuit The set-up's [tau]G2, then the compiled architecture.
    /// @param model The public multipliers, the weights' column commitments and the real scales.
    /// @param batch The batch's column commitments.
    /// @param outputs The predicted classes, then the activation signature.
    /// @param proof The prover's messages.
    function verify(
        bytes32 context,
        bytes calldata circuit,
        bytes calldata model,
        bytes calldata batch,
        bytes calldata outputs,
        bytes calldata proof
    ) external view;

    /// @notice Takes every step of `verify` but the last. It returns for a false proof too: nothing
    /// is shown until `pairingsHold` accepts the result.
    function pendingPairing(
        bytes32 context,
        bytes calldata circuit,
        bytes calldata model,
        bytes calldata batch,
        bytes calldata outputs,
        bytes calldata proof
    ) external view returns (Pairing memory);

    /// @notice Whether all of these hold, at the price of one pairing check. Lack of gas reverts.
    /// @param tauG2 The first 128 bytes of the proofs' circuits.
    /// @param pending One or more results of `pendingPairing`.
    function pairingsHold(
        uint256[4] calldata tauG2,
        Pairing[] calldata pending
    ) external view returns (bool);
}
