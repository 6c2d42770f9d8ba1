// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {SliceLayout} from "./Settings.sol";
import {TestBatches} from "./TestBatches.sol";

/// @title Keeps each party's slices in order, for a batch that takes several proofs
/// @notice The batch's commitment has a shard of inputs for each slice, and then the labels. A
/// slice's proof ties its shard to a carry, which is a hiding commitment to the model's results.
/// The last proof reads the labels and all carries. Without slices it reads the whole batch.
/// @dev A `batch` here is the posted commitment, followed by the party's carries so far.
abstract contract Slices is TestBatches {
    uint256 internal immutable SLICES;
    uint256 private immutable SHARD_BYTES;
    uint256 private immutable CARRY_BYTES;

    /// @dev The hash of the context and the `batch` after the party's latest slice.
    mapping(address party => bytes32) private _progress;

    error WrongBatch();
    error WrongSlice();
    error SliceMissing();

    constructor(SliceLayout memory layout) {
        (SLICES, SHARD_BYTES, CARRY_BYTES) = (layout.count, layout.shardBytes, layout.carryBytes);
    }

    /// @dev Records the caller's slice, and returns the columns that its proof must be about.
    /// Slice 0 starts the series, or starts it again.
    function _recordSlice(
        bytes32 context,
        uint256 number,
        bytes calldata batch,
        bytes calldata carry
    ) internal returns (bytes memory) {
        require(number < SLICES && carry.length == CARRY_BYTES, WrongSlice());
        _requireSlices(context, number, batch);
        _progress[_caller()] = keccak256(bytes.concat(context, batch, carry));
        return bytes.concat(batch[number * SHARD_BYTES:(number + 1) * SHARD_BYTES], carry);
    }

    /// @dev The columns that the caller's last proof must be about, once all its slices are in.
    /// Their first `sharedBytes` are the same for all parties.
    function _lastColumns(
        bytes32 context,
        bytes calldata batch
    ) internal view returns (bytes calldata columns, uint256 sharedBytes) {
        _requireSlices(context, SLICES, batch);
        columns = batch[SLICES * SHARD_BYTES:];
        sharedBytes = columns.length - SLICES * CARRY_BYTES;
    }

    /// @dev The columns that all parties' last proofs share, from the posted commitment alone.
    function _sharedColumns(bytes calldata posted) internal view returns (bytes calldata) {
        _requireSlices(0, 0, posted);
        return posted[SLICES * SHARD_BYTES:];
    }

    /// @dev Requires that `batch` ends in the carries of the caller's first `count` slices.
    function _requireSlices(bytes32 context, uint256 count, bytes calldata batch) private view {
        uint256 carries = count * CARRY_BYTES;
        require(batch.length >= carries, WrongBatch());
        require(keccak256(batch[:batch.length - carries]) == _batch, WrongBatch());
        if (count == 0) return;
        require(_progress[_caller()] == keccak256(bytes.concat(context, batch)), SliceMissing());
    }
}
