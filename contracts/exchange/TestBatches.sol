// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {Coalitions} from "./Coalitions.sol";

/// @title The organizer's steps of a round: open it, and commit to its test batch
/// @notice The batch itself goes to the members alone, off chain.
abstract contract TestBatches is Coalitions {
    /// @dev The hash of the latest batch's commitment. Taken at deployment, like each member's
    /// entry, so that the first round costs no more than the others.
    bytes32 internal _batch = bytes32(uint256(1));

    /// @param graphBlock The block of the `GraphSet` event that holds this round's members.
    event RoundOpened(uint32 indexed round, bool closing, uint256 graphBlock);
    event BatchPosted(uint32 indexed round, bytes commitment, bytes32 digest, bytes32 fingerprint);

    error GraphOutdated();
    error TooManyAway();

    /// @notice Opens a round, which freezes members, graph and limits until it ends.
    /// @param closeEarly Makes this the closing round although rounds are left.
    function open(uint32 round, bool closeEarly) external onlyOrganizer during(round, Phase.Open) {
        _requireManifest();
        _requireCircuit();
        require(_graphBlock != 0, GraphOutdated());
        require(!_areTooManyAway(), TooManyAway());
        _clock.players = uint16(_callRoll());
        bool arePlayed = _clock.completed == uint256(_settings.rounds) + _addedRounds;
        _clock.closing = closeEarly || arePlayed || _clock.batchesLeft == 1;
        emit RoundOpened(round, _clock.closing, _graphBlock);
        _start(Phase.Commit);
    }

    /// @notice Commits to the round's batch, which is used up whatever becomes of the round.
    /// @param commitment The hiding commitment to the probes, the inputs and the labels.
    /// @param digest The SHA-256 of the batch's file. Its blinders keep it from being guessed.
    /// @param fingerprint That of the TLS certificate under which the organizer delivers the file.
    function postBatch(
        uint32 round,
        bytes calldata commitment,
        bytes32 digest,
        bytes32 fingerprint
    ) external onlyOrganizer during(round, Phase.Challenge) {
        _batch = keccak256(commitment);
        _clock.batchesLeft--;
        emit BatchPosted(round, commitment, digest, fingerprint);
        _start(Phase.Prove);
    }

    function _afterAdding(uint16 rounds) internal override {
        _clock.batchesLeft += rounds;
    }

    /// @dev The organizer cannot open while too many are away, so its time starts anew after that.
    function _beforeAttendance() internal override {
        if (isBetweenRounds() && _clock.deadline != 0 && _areTooManyAway()) _renewDeadline();
    }

    function _areRoundsOver() internal view override returns (bool) {
        return _clock.closing || _clock.phase >= Phase.Finished;
    }

    /// @dev A round for one party would use up a batch, and bring nothing.
    function _areTooManyAway() internal view override returns (bool) {
        return _awayCount != 0 && _memberCount() < _awayCount + 2;
    }

    function _requireCircuit() internal view virtual;
}
