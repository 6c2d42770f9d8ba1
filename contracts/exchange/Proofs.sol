// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {IVerifier} from "../verifier/IVerifier.sol";
import {CodeStore, Stored} from "./CodeStore.sol";
import {Entries} from "./Entries.sol";
import {Scoring} from "./Scoring.sol";
import {TallyLayout} from "./Settings.sol";

/// @title Verifies the parties' proofs: each alone up to its pairing, and then many in one pairing
/// @notice A posted proof counts for nothing until `checkProofs` has passed it. Anyone may call
/// that, for any proofs, so nobody depends on another. A false proof is found off chain, for no
/// gas, and is left out.
abstract contract Proofs is Entries {
    /// @notice What counts for a party once its pairing holds.
    /// @param number The party's number among the members.
    /// @param outputs The digest of its outputs.
    struct PendingProof {
        address party;
        uint16 number;
        uint32 score;
        bytes26 outputs;
    }

    IVerifier private immutable VERIFIER;
    uint16 private immutable SHARES;
    uint8 private immutable WIDTH;
    uint32 internal immutable TALLY_BYTES;

    Stored private _circuit;
    Stored private _sliceCircuit;

    event CircuitStored();
    event SliceProved(uint32 indexed round, address indexed party, uint32 number, bytes carry);
    /// @notice All of this is only the party's word, until a `Proved` follows.
    event ProofPosted(
        uint32 indexed round,
        address indexed party,
        bytes outputs,
        PendingProof pending,
        bytes pairing
    );
    /// @param score It counts only if the round is not void in its Prove phase.
    event Proved(uint32 indexed round, address indexed party, uint32 score);

    error CircuitAlreadyStored();
    error CircuitMissing();
    error WrongCircuit();
    error IndirectCall();
    error WrongModel();
    error WrongOutputs(address party);
    error NotPosted(address party);
    error NoProofs();
    error InvalidProof();

    constructor(IVerifier verifier_, TallyLayout memory tallies) {
        VERIFIER = verifier_;
        (SHARES, WIDTH, TALLY_BYTES) = (tallies.shares, tallies.width, tallies.length);
    }

    /// @notice Completes the deployment with a circuit whose hash is in the settings.
    function storeCircuit(bytes calldata encoded) external {
        bytes32 digest = keccak256(encoded);
        bool isSlices = SLICES != 0 && digest == _settings.slices.circuitHash;
        require(isSlices || digest == _settings.circuitHash, WrongCircuit());
        require((isSlices ? _sliceCircuit : _circuit).isEmpty(), CircuitAlreadyStored());
        Stored stored = CodeStore.write(encoded);
        if (isSlices) _sliceCircuit = stored;
        else _circuit = stored;
        emit CircuitStored();
    }

    /// @notice Verifies the caller's next slice in full. It publishes nothing, and earns no score.
    /// @param batch The posted commitment, then the carries of the caller's earlier slices.
    function proveSlice(
        uint32 round,
        bytes calldata model,
        bytes calldata batch,
        bytes calldata carry,
        bytes calldata proof,
        uint32 number
    ) external during(round, Phase.Prove) {
        (address party, bytes32 context) = _requireProver(round, model);
        bytes memory columns = _recordSlice(context, number, batch, carry);
        VERIFIER.verify(context, _sliceCircuit.read(), model, columns, "", proof);
        emit SliceProved(round, party, number, carry);
    }

    /// @notice Verifies all of the caller's proof but its pairing. The proof is bound to this
    /// chain, contract, round and party. It stands: replacing it could spoil a check under way.
    /// In the phase's last quarter it is checked at once. A second transaction of its party might
    /// come too late, and whoever is quicker could then choose which proofs count.
    /// @param batch The posted commitment, then the carries of all the caller's slices, if any.
    /// @param outputs The tallies, then the activation signature.
    /// @param hint For the verifier. Any number will do, and the one returned saves gas.
    function prove(
        uint32 round,
        bytes calldata model,
        bytes calldata batch,
        bytes calldata outputs,
        bytes calldata proof,
        uint256 hint
    ) external during(round, Phase.Prove) returns (uint256) {
        (address party, bytes32 context) = _requireProver(round, model);
        (bytes calldata columns, uint256 sharedBytes) = _lastColumns(context, batch);
        require(outputs.length >= TALLY_BYTES, WrongOutputs(party));
        bytes memory asked = abi.encodeCall(
            IVerifier.pendingPairing,
            (context, "", model, columns, outputs, proof, sharedBytes, hint)
        );
        bytes memory pairing;
        (pairing, hint) = abi.decode(
            _circuit.passTo(address(VERIFIER), asked, 1),
            (bytes, uint256)
        );
        uint32 score = Scoring.score(outputs, SHARES, WIDTH);
        uint16 number = uint16(_numberOf(party));
        PendingProof memory pending = PendingProof(party, number, score, _digest(outputs));
        Entry storage entry = _entries[party];
        (entry.digest, entry.stage) = (_digestOf(pending, keccak256(pairing)), Stage.Pending);
        emit ProofPosted(round, party, outputs, pending, pairing);
        if (!_isProveEnding()) return hint;
        _requireHold(abi.encodeCall(IVerifier.pairingsHold, ("", columns[:sharedBytes], pairing)));
        _score(round, pending, keccak256(pairing));
        _countActions(1);
        return hint;
    }

    /// @notice Checks posted proofs in one pairing, and scores them. It reverts if any is false,
    /// and passes over those that are scored already, so nobody can spoil it by going first.
    /// @param batch The posted commitment.
    /// @param proofs As in their `ProofPosted` events.
    /// @param pairings Those of the same events, end to end.
    /// @param gasBudget Unless 0, a check that ends the phase goes on as `partition` would.
    function checkProofs(
        uint32 round,
        bytes calldata batch,
        PendingProof[] calldata proofs,
        bytes calldata pairings,
        uint256 gasBudget
    ) external during(round, Phase.Prove) {
        require(proofs.length != 0, NoProofs());
        _requireHold(abi.encodeCall(IVerifier.pairingsHold, ("", _sharedColumns(batch), pairings)));
        // A digest fixes its pairing's length, so these pieces are the ones that were checked.
        uint256 length = pairings.length / proofs.length;
        uint256 scored = 0;
        for (uint256 i = 0; i < proofs.length; i++) {
            if (_score(round, proofs[i], keccak256(pairings[i * length:][:length]))) scored++;
        }
        _countActions(scored);
        if (gasBudget != 0 && _clock.phase == Phase.Partition) _play(round, gasBudget);
    }

    function verifier() external view returns (IVerifier) {
        return VERIFIER;
    }

    function circuit() external view returns (bytes memory) {
        return _circuit.read();
    }

    function sliceCircuit() external view returns (bytes memory) {
        return _sliceCircuit.read();
    }

    function _requireCircuit() internal view override {
        require(!_circuit.isEmpty(), CircuitMissing());
        require(SLICES == 0 || !_sliceCircuit.isEmpty(), CircuitMissing());
    }

    /// @dev Makes a proof count, whose pairing has been found to hold. False if it counts already.
    function _score(
        uint32 round,
        PendingProof memory proof,
        bytes32 pairing
    ) private returns (bool) {
        address party = proof.party;
        Stage stage = _stageOf(party, round);
        if (stage == Stage.Proved) return false;
        Entry storage entry = _entries[party];
        // Without the stage, a party could commit to these very bytes as its model.
        require(stage == Stage.Pending, NotPosted(party));
        require(entry.digest == _digestOf(proof, pairing), NotPosted(party));
        if (!entry.holdsBatch) _clock.holders++;
        _entries[party] = Entry(proof.outputs, round, Stage.Proved, true);
        _recordScore(round, proof.number, proof.score);
        emit Proved(round, party, proof.score);
        return true;
    }

    /// @param asked A call of `pairingsHold`, without its circuit.
    function _requireHold(bytes memory asked) private view {
        require(abi.decode(_circuit.passTo(address(VERIFIER), asked, 0), (bool)), InvalidProof());
    }

    /// @dev Requires that the caller still owes a proof of this model, and gives its context.
    function _requireProver(
        uint32 round,
        bytes calldata model
    ) private view returns (address party, bytes32 context) {
        // An audit finds the proof in the transaction's input. An account with code (EIP-7702)
        // could call itself first, and hide it.
        // solhint-disable-next-line avoid-tx-origin
        require(msg.sender == tx.origin && msg.sender.code.length == 0, IndirectCall());
        party = _caller();
        Stage stage = _stageOf(party, round);
        require(stage != Stage.Absent, SittingOut(party));
        require(stage < Stage.Pending, AlreadyActed(party));
        require(_entries[party].digest == _digest(model), WrongModel());
        context = keccak256(abi.encode(block.chainid, address(this), round, party));
    }

    function _digestOf(PendingProof memory proof, bytes32 pairing) private pure returns (bytes26) {
        return bytes26(keccak256(abi.encode(proof, pairing)));
    }
}
