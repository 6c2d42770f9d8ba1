// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {Federation} from "../federation/Federation.sol";
import {IGame} from "../game/IGame.sol";
import {IVerifier} from "../verifier/IVerifier.sol";
import {Coalitions} from "./Coalitions.sol";
import {CodeStore} from "./CodeStore.sol";
import {Phases} from "./Phases.sol";
import {Scoring} from "./Scoring.sol";
import {Settings, TallyLayout} from "./Settings.sol";
import {Slices} from "./Slices.sol";

/// @title The aggregator of the exchange protocol
/// @notice This file has the parties' steps of a round; docs/protocol.md has the whole. Commitments
/// and outputs live in events, and whoever needs them on chain again brings them along.
contract ExchangeAggregator is Slices {
    using CodeStore for address[];

    enum Stage {
        Absent,
        Committed,
        Acknowledged,
        Proved,
        Merged,
        Away // only in a `Status`
    }

    /// @dev A party's latest round, in one slot. Overwriting it costs a quarter of a new one.
    /// @param digest The first 27 bytes of the hash of the party's model commitment, and from its
    /// proof on, of its outputs.
    struct Entry {
        bytes27 digest;
        uint32 round;
        Stage stage;
    }

    /// @param stages One `Stage` byte for each of `members`, in the current round.
    struct Status {
        Clock clock;
        uint256 time;
        bool graphOutdated;
        address[] members;
        bytes stages;
    }

    IVerifier private immutable VERIFIER;

    address[] private _circuit;
    address[] private _sliceCircuit;
    mapping(address party => Entry) private _entries;

    event CircuitStored();
    event Committed(uint32 indexed round, address indexed party, bytes model);
    event Acknowledged(uint32 indexed round, address indexed party);
    event SliceProved(uint32 indexed round, address indexed party, uint32 number, bytes carry);
    /// @param score It counts only if the round is not void in its Prove phase.
    event Proved(uint32 indexed round, address indexed party, bytes outputs, uint32 score);
    event Merged(uint32 indexed round, address indexed party, uint32 neurons);

    error CircuitAlreadyStored();
    error CircuitMissing();
    error WrongCircuit();
    error AlreadyActed(address party);
    error SittingOut(address party);
    error IndirectCall();
    error WrongModel();
    error WrongOutputs(address party);

    constructor(
        IVerifier verifier_,
        IGame game_,
        Settings memory terms,
        bytes32 manifestHash,
        uint32 manifestSize
    )
        Federation(Protocol.Exchange, manifestHash, manifestSize)
        Phases(terms)
        Coalitions(game_)
        Slices(terms.slices)
    {
        VERIFIER = verifier_;
    }

    /// @notice Completes the deployment with a circuit whose hash is in the settings.
    function storeCircuit(bytes calldata encoded) external {
        bytes32 digest = keccak256(encoded);
        bool isSlices = SLICES != 0 && digest == _settings.slices.circuitHash;
        require(isSlices || digest == _settings.circuitHash, WrongCircuit());
        address[] storage pieces = isSlices ? _sliceCircuit : _circuit;
        require(pieces.length == 0, CircuitAlreadyStored());
        pieces.write(encoded);
        emit CircuitStored();
    }

    /// @notice Commits to a model. A copy of another's is harmless: proving needs its opening.
    /// @param model The commitment to the weights, with the public scales.
    function commit(uint32 round, bytes calldata model) external during(round, Phase.Commit) {
        address party = _callerAt(round, Stage.Absent);
        _requireRegistered(party);
        require(!isAway(party), SittingOut(party));
        _entries[party] = Entry(_digest(model), round, Stage.Committed);
        emit Committed(round, party, model);
        _countAction();
    }

    /// @notice Says that the party holds the committed batch. A proof says so too, so this is for
    /// a party that may not prove in time. It can still do so.
    function acknowledge(uint32 round) external during(round, Phase.Prove) {
        address party = _callerAt(round, Stage.Committed);
        _entries[party].stage = Stage.Acknowledged;
        _clock.holders++;
        emit Acknowledged(round, party);
    }

    /// @notice Verifies the caller's next slice. It publishes nothing, and earns no score.
    /// @param batch The posted commitment, then the carries of the caller's earlier slices.
    function proveSlice(
        uint32 round,
        bytes calldata model,
        bytes calldata batch,
        bytes calldata carry,
        bytes calldata proof,
        uint32 number
    ) external during(round, Phase.Prove) {
        (address party, , bytes32 context) = _requireProver(round, model);
        bytes memory columns = _recordSlice(context, number, batch, carry);
        VERIFIER.verify(context, _sliceCircuit.read(), model, columns, "", proof);
        emit SliceProved(round, party, number, carry);
    }

    /// @notice Verifies and scores. The proof is bound to this chain, contract, round and party.
    /// @param batch The posted commitment, then the carries of all the caller's slices, if any.
    /// @param outputs The tallies, then the activation signature.
    function prove(
        uint32 round,
        bytes calldata model,
        bytes calldata batch,
        bytes calldata outputs,
        bytes calldata proof
    ) external during(round, Phase.Prove) {
        (address party, Stage stage, bytes32 context) = _requireProver(round, model);
        bytes calldata columns = _lastColumns(context, batch);
        TallyLayout memory layout = _settings.tallies;
        require(outputs.length >= layout.length, WrongOutputs(party));
        VERIFIER.verify(context, _circuit.read(), model, columns, outputs, proof);
        if (stage == Stage.Committed) _clock.holders++;
        _entries[party] = Entry(_digest(outputs), round, Stage.Proved);
        uint32 score = Scoring.score(outputs, layout);
        _recordScore(round, party, score);
        emit Proved(round, party, outputs, score);
        _countAction();
    }

    /// @notice Ends the party's round.
    /// @param neurons How many neurons the party took by transfer, on its own word. It counts bad
    /// ones too, or a sender could tell from it whether a neuron that it spoiled was chosen.
    function reportMerged(uint32 round, uint32 neurons) external during(round, Phase.Exchange) {
        address party = _callerAt(round, Stage.Proved);
        _entries[party].stage = Stage.Merged;
        emit Merged(round, party, neurons);
        _countAction();
    }

    /// @notice Where two parties' proven signatures of a round mismatch. It answers until either
    /// commits again; for an earlier round, call it at that round's block.
    /// @return rows Positions among the neurons that publish bits. All others count as mismatched.
    function mismatch(
        uint32 round,
        address first,
        bytes calldata firstOutputs,
        address second,
        bytes calldata secondOutputs
    ) external view returns (uint256[] memory rows) {
        _requireProven(round, first, firstOutputs);
        _requireProven(round, second, secondOutputs);
        rows = Scoring.mismatchedRows(
            firstOutputs[_settings.tallies.length:],
            secondOutputs[_settings.tallies.length:],
            (uint256(_settings.probes) + 7) / 8,
            _settings.mismatchBits
        );
    }

    /// @notice All that a process needs to decide its next step, read at one block.
    function status() external view returns (Status memory current) {
        current.clock = _clock;
        current.time = block.timestamp;
        current.graphOutdated = _graphBlock == 0;
        current.members = members();
        current.stages = new bytes(current.members.length);
        for (uint256 i = 0; i < current.members.length; i++) {
            address party = current.members[i];
            Stage stage = isAway(party) ? Stage.Away : _stageOf(party, _clock.round);
            current.stages[i] = bytes1(uint8(stage));
        }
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
        require(_circuit.length != 0, CircuitMissing());
        require(SLICES == 0 || _sliceCircuit.length != 0, CircuitMissing());
    }

    /// @dev Takes the member's slot once, for all its rounds.
    function _afterAdmission() internal override {
        super._afterAdmission();
        _entries[_memberAt(_memberCount() - 1)] = Entry(bytes27(0), type(uint32).max, Stage.Absent);
    }

    function _stageOf(address party, uint32 round) private view returns (Stage) {
        Entry storage entry = _entries[party];
        return entry.round == round ? entry.stage : Stage.Absent;
    }

    /// @dev The party for which the caller speaks, which must be at this stage.
    function _callerAt(uint32 round, Stage needed) private view returns (address party) {
        party = _caller();
        Stage stage = _stageOf(party, round);
        require(stage >= needed, SittingOut(party));
        require(stage == needed, AlreadyActed(party));
    }

    /// @dev Requires that the caller still owes a proof of this model, and gives its context.
    function _requireProver(
        uint32 round,
        bytes calldata model
    ) private view returns (address party, Stage stage, bytes32 context) {
        // An audit finds the proof in the transaction's input. An account with code (EIP-7702)
        // could call itself first, and hide it.
        // solhint-disable-next-line avoid-tx-origin
        require(msg.sender == tx.origin && msg.sender.code.length == 0, IndirectCall());
        party = _caller();
        stage = _stageOf(party, round);
        require(stage != Stage.Absent, SittingOut(party));
        require(stage < Stage.Proved, AlreadyActed(party));
        require(_entries[party].digest == _digest(model), WrongModel());
        context = keccak256(abi.encode(block.chainid, address(this), round, party));
    }

    function _requireProven(uint32 round, address party, bytes calldata outputs) private view {
        require(_stageOf(party, round) >= Stage.Proved, SittingOut(party));
        require(_entries[party].digest == _digest(outputs), WrongOutputs(party));
    }

    function _digest(bytes calldata data) private pure returns (bytes27) {
        return bytes27(keccak256(data));
    }
}
