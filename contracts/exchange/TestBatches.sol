// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {Coalitions} from "./Coalitions.sol";

/// @title The organizer's steps of a round: seal a test batch, publish it, reveal its labels
abstract contract TestBatches is Coalitions {
    bytes32 private constant BATCH_DOMAIN = keccak256("covey/1/seal/batch");
    bytes32 private constant LABELS_DOMAIN = keccak256("covey/1/seal/labels");

    /// @dev Each holds the round's seal at first, and the hash of the content once it is revealed.
    bytes32 internal _batch;
    bytes32 internal _labels;
    uint32 internal _publishedBatchBytes;

    /// @param graphBlock The block of the `GraphSet` event that holds this round's members.
    event RoundOpened(
        uint32 indexed round,
        bool closing,
        uint256 graphBlock,
        bytes32 batchSeal,
        bytes32 labelSeal
    );
    event BatchPublished(uint32 indexed round, uint256 offset, bytes chunk);
    event BatchRevealed(uint32 indexed round, bytes commitment, bytes32 salt, bytes opening);
    event LabelsRevealed(uint32 indexed round, bytes labels, bytes32 salt);

    error GraphOutdated();
    error BatchIncomplete(uint256 published, uint256 size);
    error SealMismatch();
    error InvalidLabels();

    /// @notice Step 1. Freezes members, graph and limits until the round ends.
    /// @param closeEarly Makes this the closing round although rounds are left.
    function open(
        uint32 round,
        bytes32 batchSeal,
        bytes32 labelSeal,
        bool closeEarly
    ) external onlyOrganizer during(round, Phase.Open) {
        _requireManifest();
        _requireCircuit();
        require(_graphBlock != 0, GraphOutdated());
        _batch = batchSeal;
        _labels = labelSeal;
        _publishedBatchBytes = 0;
        _clock.players = uint16(_memberCount());
        _clock.closing = closeEarly || _clock.completed == _settings.rounds;
        emit RoundOpened(round, _clock.closing, _graphBlock, batchSeal, labelSeal);
        _start(Phase.Commit);
    }

    /// @notice Step 3, first part: the batch's model inputs, in order.
    function publishBatch(
        uint32 round,
        uint256 offset,
        bytes calldata chunk
    ) external onlyOrganizer during(round, Phase.Challenge) {
        _publishedBatchBytes = _extend(_publishedBatchBytes, _batchBytes(), offset, chunk.length);
        emit BatchPublished(round, offset, chunk);
    }

    /// @notice Step 3, second part. Parties recompute the commitment from the published inputs.
    /// @param opening Only passed on: it lets an audit check the commitment without the set-up.
    function revealBatch(
        uint32 round,
        bytes calldata commitment,
        bytes32 salt,
        bytes calldata opening
    ) external onlyOrganizer during(round, Phase.Challenge) {
        uint256 size = _batchBytes();
        require(_publishedBatchBytes == size, BatchIncomplete(_publishedBatchBytes, size));
        _batch = _unseal(_batch, BATCH_DOMAIN, commitment, salt);
        emit BatchRevealed(round, commitment, salt, opening);
        _start(Phase.Prove);
    }

    /// @notice Step 5, first part.
    /// @param labels One byte for each input of the batch.
    function revealLabels(
        uint32 round,
        bytes calldata labels,
        bytes32 salt
    ) external onlyOrganizer during(round, Phase.Reveal) {
        _labels = _unseal(_labels, LABELS_DOMAIN, labels, salt);
        require(labels.length == _settings.batchSize, InvalidLabels());
        uint256 classes = _settings.classes;
        for (uint256 i = 0; i < labels.length; i++) {
            require(uint8(labels[i]) < classes, InvalidLabels());
        }
        emit LabelsRevealed(round, labels, salt);
        _start(Phase.Score);
    }

    function _requireCircuit() internal view virtual;

    function _batchBytes() private view returns (uint32) {
        return _settings.batchSize * _settings.inputSize;
    }

    function _unseal(
        bytes32 seal,
        bytes32 domain,
        bytes calldata content,
        bytes32 salt
    ) private view returns (bytes32 contentHash) {
        contentHash = keccak256(content);
        bytes32 opened = keccak256(
            abi.encode(block.chainid, address(this), _clock.round, domain, contentHash, salt)
        );
        require(opened == seal, SealMismatch());
    }
}
