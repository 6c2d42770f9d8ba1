// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {Federation} from "../federation/Federation.sol";
import {IGame} from "../game/IGame.sol";
import {IVerifier} from "../verifier/IVerifier.sol";
import {Coalitions} from "./Coalitions.sol";
import {CodeStore} from "./CodeStore.sol";
import {Phases} from "./Phases.sol";
import {Scoring} from "./Scoring.sol";
import {ScoreRule, Settings} from "./Settings.sol";
import {TestBatches} from "./TestBatches.sol";

/// @title The aggregator of the exchange protocol
/// @notice This file has the parties' steps of a round; docs/protocol.md has the whole. Commitments
/// and outputs live in events, and whoever needs them on chain again brings them along.
contract ExchangeAggregator is TestBatches {
    using CodeStore for address[];

    enum Stage {
        Absent,
        Committed,
        Proved,
        Scored,
        Merged
    }

    /// @dev One slot, which the proof only overwrites.
    /// @param digest The first 31 bytes of the hash of the party's model commitment, and from its
    /// proof on, of its outputs.
    struct Entry {
        bytes31 digest;
        Stage stage;
    }

    /// @param stages One `Stage` byte for each of `members`, in the current round.
    struct Status {
        Clock clock;
        uint256 time;
        bool graphOutdated;
        uint32 publishedBatchBytes;
        address[] members;
        bytes stages;
    }

    IVerifier private immutable VERIFIER;
    uint256 private immutable BATCH_SIZE;

    address[] private _circuit;
    mapping(uint32 round => mapping(address party => Entry)) private _entries;

    event CircuitStored();
    event Committed(uint32 indexed round, address indexed party, bytes model);
    event Proved(uint32 indexed round, address indexed party, bytes outputs);
    event Scored(uint32 indexed round, address indexed party, uint32 score);
    event Merged(uint32 indexed round, address indexed party, uint32 neurons);

    error CircuitAlreadyStored();
    error CircuitMissing();
    error WrongCircuit();
    error AlreadyActed(address party);
    error SittingOut(address party);
    error IndirectCall();
    error WrongModel();
    error WrongBatch();
    error WrongLabels();
    error WrongOutputs(address party);
    error LengthMismatch();

    constructor(
        IVerifier verifier_,
        IGame game_,
        Settings memory terms,
        bytes32 manifestHash,
        uint32 manifestSize
    ) Federation(Protocol.Exchange, manifestHash, manifestSize) Phases(terms) Coalitions(game_) {
        VERIFIER = verifier_;
        BATCH_SIZE = terms.batchSize;
    }

    /// @notice Completes the deployment with the circuit whose hash is in the settings.
    function storeCircuit(bytes calldata encoded) external {
        require(_circuit.length == 0, CircuitAlreadyStored());
        require(keccak256(encoded) == _settings.circuitHash, WrongCircuit());
        _circuit.write(encoded);
        emit CircuitStored();
    }

    /// @notice Step 2. A copy of another's commitment is harmless: proving needs its opening.
    /// @param model The commitment to the weights, with the public scales.
    function commit(uint32 round, bytes calldata model) external during(round, Phase.Commit) {
        _requireRegistered(msg.sender);
        _entryAt(round, msg.sender, Stage.Absent);
        _entries[round][msg.sender] = Entry(_digest(model), Stage.Committed);
        emit Committed(round, msg.sender, model);
        _countAction();
    }

    /// @notice Step 4. The proof is bound to this chain, contract, round and party.
    /// @param outputs The predicted classes, then the activation signature.
    function prove(
        uint32 round,
        bytes calldata model,
        bytes calldata batch,
        bytes calldata outputs,
        bytes calldata proof
    ) external during(round, Phase.Prove) {
        // An audit finds the proof in the transaction's input. An account with code (EIP-7702)
        // could call itself first, and hide it.
        // solhint-disable-next-line avoid-tx-origin
        require(msg.sender == tx.origin && msg.sender.code.length == 0, IndirectCall());
        Entry storage entry = _entryAt(round, msg.sender, Stage.Committed);
        require(entry.digest == _digest(model), WrongModel());
        require(keccak256(batch) == _batch, WrongBatch());
        // Whatever the circuit says, outputs that cannot be scored would stall the round.
        require(outputs.length >= BATCH_SIZE, WrongOutputs(msg.sender));
        bytes32 context = keccak256(abi.encode(block.chainid, address(this), round, msg.sender));
        VERIFIER.verify(context, _circuit.read(), model, batch, outputs, proof);
        _entries[round][msg.sender] = Entry(_digest(outputs), Stage.Proved);
        emit Proved(round, msg.sender, outputs);
        _countAction();
    }

    /// @notice Step 5, second part. Anyone may score any parties; the phase ends when all who
    /// proved are scored. One that is scored already is skipped, so callers cannot spoil each
    /// other's transactions.
    function score(
        uint32 round,
        bytes calldata labels,
        address[] calldata parties,
        bytes[] calldata outputs
    ) external during(round, Phase.Score) {
        require(keccak256(labels) == _labels, WrongLabels());
        require(parties.length == outputs.length, LengthMismatch());
        (ScoreRule rule, uint256 classes) = (_settings.scoreRule, _settings.classes);
        uint256[] memory examples = Scoring.countCorrect(rule, classes, labels, labels);
        for (uint256 i = 0; i < parties.length; i++) {
            Entry storage entry = _provenEntry(round, parties[i], outputs[i]);
            if (entry.stage != Stage.Proved) continue;
            entry.stage = Stage.Scored;
            uint256[] memory correct = Scoring.countCorrect(rule, classes, labels, outputs[i]);
            uint32 result = Scoring.meanRecall(correct, examples);
            _recordScore(round, parties[i], result);
            emit Scored(round, parties[i], result);
            _countAction();
        }
    }

    /// @notice Step 8.
    /// @param neurons How many neurons the party took by transfer, on its own word. It counts bad
    /// ones too, or a sender could tell from it whether a neuron that it spoiled was chosen.
    function reportMerged(uint32 round, uint32 neurons) external during(round, Phase.Exchange) {
        _entryAt(round, msg.sender, Stage.Scored).stage = Stage.Merged;
        emit Merged(round, msg.sender, neurons);
        _countAction();
    }

    /// @notice Step 7's view: where two parties' proven signatures of a round mismatch.
    /// @return rows Positions among the neurons that publish bits. All others count as mismatched.
    function mismatch(
        uint32 round,
        address first,
        bytes calldata firstOutputs,
        address second,
        bytes calldata secondOutputs
    ) external view returns (uint256[] memory rows) {
        _provenEntry(round, first, firstOutputs);
        _provenEntry(round, second, secondOutputs);
        rows = Scoring.mismatchedRows(
            firstOutputs[BATCH_SIZE:],
            secondOutputs[BATCH_SIZE:],
            (uint256(_settings.probes) + 7) / 8,
            _settings.mismatchBits
        );
    }

    /// @notice All that a process needs to decide its next step, read at one block.
    function status() external view returns (Status memory current) {
        current.clock = _clock;
        current.time = block.timestamp;
        current.graphOutdated = _graphBlock == 0;
        current.publishedBatchBytes = _publishedBatchBytes;
        current.members = members();
        current.stages = new bytes(current.members.length);
        for (uint256 i = 0; i < current.members.length; i++) {
            current.stages[i] = bytes1(uint8(_entries[_clock.round][current.members[i]].stage));
        }
    }

    function verifier() external view returns (IVerifier) {
        return VERIFIER;
    }

    function circuit() external view returns (bytes memory) {
        return _circuit.read();
    }

    function _requireCircuit() internal view override {
        require(_circuit.length != 0, CircuitMissing());
    }

    function _entryAt(
        uint32 round,
        address party,
        Stage stage
    ) private view returns (Entry storage entry) {
        entry = _entries[round][party];
        require(entry.stage >= stage, SittingOut(party));
        require(entry.stage == stage, AlreadyActed(party));
    }

    function _provenEntry(
        uint32 round,
        address party,
        bytes calldata outputs
    ) private view returns (Entry storage entry) {
        entry = _entries[round][party];
        require(entry.stage >= Stage.Proved, SittingOut(party));
        require(entry.digest == _digest(outputs), WrongOutputs(party));
    }

    function _digest(bytes calldata data) private pure returns (bytes31) {
        return bytes31(keccak256(data));
    }
}
