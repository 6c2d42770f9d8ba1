// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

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

    /// @notice Takes every step of `verify` but those that several proofs can share. It returns
    /// for a false proof too: nothing is shown until `pairingsHold` accepts the result.
    /// @param sharedBytes How much of `batch`, from its start, is the same in all of those proofs.
    /// It counts whole columns, and no carry.
    /// @param hint Any number is safe, and the right one spares an inversion.
    /// @return pairing Bytes whose length depends on `sharedBytes` alone.
    /// @return rightHint What a call before the transaction can thus find.
    function pendingPairing(
        bytes32 context,
        bytes calldata circuit,
        bytes calldata model,
        bytes calldata batch,
        bytes calldata outputs,
        bytes calldata proof,
        uint256 sharedBytes,
        uint256 hint
    ) external view returns (bytes memory pairing, uint256 rightHint);

    /// @notice Whether all of these proofs are valid, by one pairing check. Lack of gas reverts.
    /// @dev The caller answers for the set-up and the shared columns being those of each proof.
    /// @param circuit A circuit of the proofs' set-up. Only its first 128 bytes are read.
    /// @param shared The columns that the proofs' batches start with.
    /// @param pendings One or more pairings from `pendingPairing`, end to end.
    function pairingsHold(
        bytes calldata circuit,
        bytes calldata shared,
        bytes calldata pendings
    ) external view returns (bool);
}
