// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {Slices} from "./Slices.sol";

/// @title How far each party has come in its latest round
abstract contract Entries is Slices {
    enum Stage {
        Absent,
        Committed,
        Acknowledged,
        Pending, // its proof is posted, and not checked
        Proved,
        Merged,
        Away // only in a `Status`
    }

    /// @dev A party's latest round, in one slot. Overwriting it costs a quarter of a new one.
    /// @param digest Of what the party's next step is about: its model commitment, then its pending
    /// proof, then its outputs. A collision takes 2^104 hashes, as much work as breaking the curve.
    /// @param holdsBatch Whether the party has been counted among the batch's holders.
    struct Entry {
        bytes26 digest;
        uint32 round;
        Stage stage;
        bool holdsBatch;
    }

    mapping(address party => Entry) internal _entries;

    error AlreadyActed(address party);
    error SittingOut(address party);

    /// @dev Takes the member's slot once, for all its rounds.
    function _afterAdmission() internal override {
        super._afterAdmission();
        _entries[_memberAt(_memberCount() - 1)] = Entry(0, type(uint32).max, Stage.Absent, false);
    }

    function _stageOf(address party, uint32 round) internal view returns (Stage) {
        Entry storage entry = _entries[party];
        return entry.round == round ? entry.stage : Stage.Absent;
    }

    /// @dev The party for which the caller speaks, which must be at this stage.
    function _callerAt(uint32 round, Stage needed) internal view returns (address party) {
        party = _caller();
        Stage stage = _stageOf(party, round);
        require(stage >= needed, SittingOut(party));
        require(stage == needed, AlreadyActed(party));
    }

    function _digest(bytes calldata data) internal pure returns (bytes26) {
        return bytes26(keccak256(data));
    }
}
