// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {Federation} from "../federation/Federation.sol";
import {IGame} from "../game/IGame.sol";
import {IVerifier} from "../verifier/IVerifier.sol";
import {Coalitions} from "./Coalitions.sol";
import {Phases} from "./Phases.sol";
import {Proofs} from "./Proofs.sol";
import {Scoring} from "./Scoring.sol";
import {Settings} from "./Settings.sol";
import {Slices} from "./Slices.sol";

/// @title The aggregator of the exchange protocol
/// @notice This file has the parties' steps of a round, but for their proofs; docs/protocol.md has
/// the whole. Commitments and outputs live in events, and whoever needs them on chain again brings
/// them along.
contract ExchangeAggregator is Proofs {
    /// @param stages One `Stage` byte for each of `members`, in the current round.
    struct Status {
        Clock clock;
        uint256 time;
        bool graphOutdated;
        address[] members;
        bytes stages;
    }

    event Committed(uint32 indexed round, address indexed party, bytes model);
    event Acknowledged(uint32 indexed round, address indexed party);
    event Merged(uint32 indexed round, address indexed party, uint32 neurons);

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
        Proofs(verifier_, terms.tallies)
    {} // solhint-disable-line no-empty-blocks

    /// @notice Commits to a model. A copy of another's is harmless: proving needs its opening.
    /// @param model The commitment to the weights, with the public scales.
    function commit(uint32 round, bytes calldata model) external during(round, Phase.Commit) {
        address party = _callerAt(round, Stage.Absent);
        _requireRegistered(party);
        require(!isAway(party), SittingOut(party));
        _entries[party] = Entry(_digest(model), round, Stage.Committed, false);
        emit Committed(round, party, model);
        _countActions(1);
    }

    /// @notice Says that the party holds the committed batch. A checked proof says so too, so this
    /// is for a party that may not prove in time. It can still do so.
    function acknowledge(uint32 round) external during(round, Phase.Prove) {
        address party = _callerAt(round, Stage.Committed);
        Entry storage entry = _entries[party];
        (entry.stage, entry.holdsBatch) = (Stage.Acknowledged, true);
        _clock.holders++;
        emit Acknowledged(round, party);
    }

    /// @notice Ends the party's round.
    /// @param neurons How many neurons the party took by transfer, on its own word. It counts bad
    /// ones too, or a sender could tell from it whether a neuron that it spoiled was chosen.
    function reportMerged(uint32 round, uint32 neurons) external during(round, Phase.Exchange) {
        address party = _callerAt(round, Stage.Proved);
        _entries[party].stage = Stage.Merged;
        emit Merged(round, party, neurons);
        _countActions(1);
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
            firstOutputs[TALLY_BYTES:],
            secondOutputs[TALLY_BYTES:],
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

    function _requireProven(uint32 round, address party, bytes calldata outputs) private view {
        require(_stageOf(party, round) >= Stage.Proved, SittingOut(party));
        require(_entries[party].digest == _digest(outputs), WrongOutputs(party));
    }
}
