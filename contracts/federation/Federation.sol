// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {Blocks} from "./Blocks.sol";
import {Extension} from "./Extension.sol";

/// @title What every aggregator tells a stranger who knows only its address
/// @notice The manifest is the client's description of the federation: its architecture, and the
/// salted hash of its schema. The contract fixes its hash and size, and emits its bytes.
abstract contract Federation is Extension {
    enum Protocol {
        Exchange,
        Relay
    }

    /// @param published How many of the manifest's bytes are in events so far.
    /// @param lastBlock The block of the latest of those events.
    struct Description {
        uint8 version;
        Protocol protocol;
        uint64 deploymentBlock;
        uint64 lastBlock;
        uint32 manifestSize;
        uint32 published;
        bytes32 manifestHash;
    }

    uint8 private constant VERSION = 2;
    /// @dev Nodes relay transactions of up to 128 KiB. This many cost 4.8M gas under EIP-7623.
    uint256 private constant MAX_CHUNK_BYTES = 120_000;

    Description private _description;

    /// @notice Marks the creating transaction, whose input a member compares with its own build.
    event FederationCreated(address indexed organizer);
    event ManifestPublished(uint256 offset, bytes chunk);

    error WrongOffset(uint256 expected, uint256 given);
    error InvalidChunk(uint256 length, uint256 limit);
    error ManifestIncomplete();

    constructor(Protocol protocol, bytes32 manifestHash, uint32 manifestSize) {
        uint64 here = Blocks.current();
        _description = Description(VERSION, protocol, here, here, manifestSize, 0, manifestHash);
        emit FederationCreated(msg.sender);
    }

    /// @notice Chunks come in order and once each, so a repeated transaction changes nothing.
    function publishManifest(uint256 offset, bytes calldata chunk) external onlyOrganizer {
        Description storage stored = _description;
        require(offset == stored.published, WrongOffset(stored.published, offset));
        uint256 left = stored.manifestSize - offset;
        uint256 limit = left < MAX_CHUNK_BYTES ? left : MAX_CHUNK_BYTES;
        require(chunk.length != 0 && chunk.length <= limit, InvalidChunk(chunk.length, limit));
        stored.published += uint32(chunk.length);
        stored.lastBlock = Blocks.current();
        emit ManifestPublished(offset, chunk);
    }

    function describe() external view returns (Description memory) {
        return _description;
    }

    function _requireManifest() internal view {
        require(_description.published == _description.manifestSize, ManifestIncomplete());
    }
}
