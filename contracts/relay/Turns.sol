// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {RelayTerms} from "./RelayTerms.sol";

/// @title The clock of a relay: rounds, tries, phases and deadlines
/// @notice A round is one member's turn, or one hidden sum. A phase ends when all who are awaited
/// have acted, or by anyone's call after its deadline.
abstract contract Turns {
    enum Phase {
        Open,
        Propose,
        Commit,
        Check,
        Vouch,
        Add,
        Draw,
        Seal,
        Reveal,
        Collect,
        Prove,
        Finished
    }

    /// @param round From 1. During Open, the round that is about to be opened.
    /// @param attempt Which try of the turn, from 1; 0 outside a turn.
    /// @param deadline The last second of the phase; 0 for none.
    /// @param awaited How many have yet to act in this phase.
    /// @param serial How many phases have started.
    struct Clock {
        uint32 round;
        uint8 attempt;
        Phase phase;
        uint40 deadline;
        uint16 awaited;
        uint64 serial;
    }

    RelayTerms.Terms internal _terms;
    Clock internal _clock;

    event PhaseStarted(uint32 indexed round, uint8 attempt, Phase phase, uint40 deadline);

    error WrongStep(uint32 round, uint8 attempt, Phase phase);
    error DeadlinePassed(uint40 deadline);
    error DeadlineNotReached(uint40 deadline);
    error NoDeadline(Phase phase);

    /// @dev Calls name their step, so that a delayed transaction cannot land in a later one.
    modifier during(uint32 round, uint8 attempt, Phase phase) {
        _requireStep(round, attempt, phase);
        require(block.timestamp <= _clock.deadline, DeadlinePassed(_clock.deadline));
        _;
    }

    /// @dev Starts round 1, with no deadline to open: members may take their time to join.
    constructor(RelayTerms.Terms memory agreed) {
        RelayTerms.check(agreed);
        _terms = agreed;
        _clock.round = 1;
        emit PhaseStarted(1, 0, Phase.Open, 0);
    }

    /// @notice Ends a phase whose deadline has passed. Anyone may call.
    function advance(uint32 round, uint8 attempt, Phase phase) external {
        _requireStep(round, attempt, phase);
        require(_clock.deadline != 0, NoDeadline(phase));
        require(block.timestamp > _clock.deadline, DeadlineNotReached(_clock.deadline));
        _endPhase();
    }

    function terms() external view returns (RelayTerms.Terms memory) {
        return _terms;
    }

    function _endPhase() internal virtual;

    /// @dev Counts one action, and ends the phase if it was the last.
    function _countAction() internal {
        if (--_clock.awaited == 0) _endPhase();
    }

    function _start(Phase phase, uint256 awaited) internal {
        uint40 deadline = phase == Phase.Finished ? 0 : uint40(block.timestamp + _duration(phase));
        _clock.phase = phase;
        _clock.deadline = deadline;
        _clock.awaited = uint16(awaited);
        _clock.serial++;
        emit PhaseStarted(_clock.round, _clock.attempt, phase, deadline);
    }

    function _renewDeadline() internal {
        _clock.deadline = uint40(block.timestamp + _duration(_clock.phase));
    }

    function _requireStep(uint32 round, uint8 attempt, Phase phase) internal view {
        Clock memory current = _clock;
        require(
            round == current.round && attempt == current.attempt && phase == current.phase,
            WrongStep(current.round, current.attempt, current.phase)
        );
    }

    function _duration(Phase phase) private view returns (uint256) {
        RelayTerms.Durations storage durations = _terms.durations;
        if (phase == Phase.Open) return durations.open;
        if (phase <= Phase.Commit) return durations.propose;
        if (phase <= Phase.Add) return durations.sum;
        if (phase == Phase.Draw) return durations.draw;
        if (phase == Phase.Seal) return durations.seal;
        if (phase == Phase.Reveal) return durations.reveal;
        return durations.collect;
    }
}
