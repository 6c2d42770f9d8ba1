// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {Blocks} from "../federation/Blocks.sol";
import {Durations, Settings, SettingsCheck} from "./Settings.sol";

/// @title The clock of an exchange federation: rounds, phases and deadlines
/// @notice A phase ends when all who are awaited have acted, or by `advance` after its deadline.
/// Partition's deadline starts anew with each step of the game.
abstract contract Phases {
    enum Phase {
        Open,
        Commit,
        Challenge,
        Prove,
        Partition,
        Exchange,
        Finished,
        Halted
    }

    /// @dev One storage slot, because every proof reads and writes it.
    /// @param round From 1. During Open, the round that is about to be opened.
    /// @param deadline The last second of the phase; 0 for none.
    /// @param players The members still in the round when the phase began.
    /// @param acted How many of them have acted in it.
    /// @param holders How many of them have proved or acknowledged the round's batch.
    /// @param batchesLeft How many more batches the parties have agreed to answer.
    /// @param completed How many rounds ran to their end.
    /// @param missed How many rounds the organizer has voided since the last completed one.
    /// @param closing Whether this round only scores the final models.
    struct Clock {
        uint32 round;
        Phase phase;
        uint40 deadline;
        uint16 players;
        uint16 acted;
        uint16 holders;
        uint32 batchesLeft;
        uint32 completed;
        uint8 missed;
        bool closing;
    }

    uint256 private constant MISSES_TO_HALT = 3;
    /// @dev One for the closing round, and one to spare for a void round.
    uint32 private constant EXTRA_BATCHES = 2;

    // The settings' durations once more, since every phase would pay to read them from storage.
    uint32 private immutable OPEN_SECONDS;
    uint32 private immutable COMMIT_SECONDS;
    uint32 private immutable CHALLENGE_SECONDS;
    uint32 private immutable PROVE_SECONDS;
    uint32 private immutable EXCHANGE_SECONDS;

    Settings internal _settings;
    Clock internal _clock;
    /// @dev By round. Six share a slot, since a new one costs four times as much. At a block a
    /// millisecond, 40 bits last 34 years.
    uint40[2 ** 32] private _firstBlocks;

    event PhaseStarted(uint32 indexed round, Phase phase, uint40 deadline);
    event RoundCompleted(uint32 indexed round);
    /// @param charged Whether it counts as the organizer's miss.
    event RoundVoided(uint32 indexed round, Phase phase, bool charged);

    error WrongRound(uint32 current, uint32 given);
    error WrongPhase(Phase current, Phase needed);
    error DeadlinePassed(uint40 deadline);
    error DeadlineNotReached(uint40 deadline);
    error NoDeadline(Phase phase);

    /// @dev Calls name their round, so that a delayed transaction cannot land in a later one.
    modifier during(uint32 round, Phase phase) {
        _requirePhase(round, phase);
        _;
    }

    /// @dev Starts round 1, with no deadline to open: members may take their time to join.
    constructor(Settings memory terms) {
        SettingsCheck.check(terms);
        _settings = terms;
        Durations memory time = terms.durations;
        (OPEN_SECONDS, COMMIT_SECONDS) = (time.open, time.commit);
        (CHALLENGE_SECONDS, PROVE_SECONDS) = (time.challenge, time.prove);
        EXCHANGE_SECONDS = time.exchange;
        _clock.round = 1;
        _clock.batchesLeft = terms.rounds + EXTRA_BATCHES;
        _firstBlocks[1] = uint40(Blocks.current());
        emit PhaseStarted(1, Phase.Open, 0);
    }

    /// @notice Ends a phase whose deadline has passed. Anyone may call.
    function advance(uint32 round, Phase phase) external {
        _requireCurrent(round, phase);
        require(_clock.deadline != 0, NoDeadline(phase));
        require(block.timestamp > _clock.deadline, DeadlineNotReached(_clock.deadline));
        if (phase == Phase.Open) _voidRound(!_areTooManyAway());
        else if (phase == Phase.Challenge) _voidRound(true);
        else _endPlayersPhase();
    }

    function settings() external view returns (Settings memory) {
        return _settings;
    }

    /// @notice A round's events lie between its first block and the next round's; 0 if not begun.
    function firstBlock(uint32 round) external view returns (uint256) {
        return _firstBlocks[round];
    }

    /// @dev Counts so many players' actions, and ends the phase if they were the last.
    function _countActions(uint256 count) internal {
        if ((_clock.acted += uint16(count)) == _clock.players) _endPlayersPhase();
    }

    function _start(Phase phase) internal {
        uint256 duration = _duration(phase);
        uint40 deadline = duration == 0 ? 0 : uint40(block.timestamp + duration);
        _clock.phase = phase;
        _clock.deadline = deadline;
        _clock.acted = 0;
        emit PhaseStarted(_clock.round, phase, deadline);
    }

    function _areTooManyAway() internal view virtual returns (bool);

    /// @dev During Prove, whether under a quarter of it is left.
    function _isProveEnding() internal view returns (bool) {
        return block.timestamp + PROVE_SECONDS / 4 > _clock.deadline;
    }

    function _renewDeadline() internal {
        _clock.deadline = uint40(block.timestamp + _duration(_clock.phase));
    }

    function _endPlayersPhase() private {
        Phase phase = _clock.phase;
        (uint256 players, uint256 holders) = (_clock.players, _clock.holders);
        if (phase == Phase.Prove && 3 * holders < 2 * players) {
            // That one party alone lacks the batch is only its word against the organizer's.
            _voidRound(players - holders > 1);
        } else if (phase != Phase.Exchange && _clock.acted == 0) {
            _voidRound(false);
        } else if (phase == Phase.Exchange || (phase == Phase.Prove && _clock.closing)) {
            _completeRound();
        } else {
            _clock.players = _clock.acted;
            _start(Phase(uint8(phase) + 1));
        }
    }

    function _completeRound() private {
        emit RoundCompleted(_clock.round);
        _clock.completed++;
        _clock.missed = 0;
        if (_clock.closing) _start(Phase.Finished);
        else _nextRound();
    }

    function _voidRound(bool charged) private {
        emit RoundVoided(_clock.round, _clock.phase, charged);
        if (charged) _clock.missed++;
        if (_clock.missed == MISSES_TO_HALT || _clock.batchesLeft == 0) _start(Phase.Halted);
        else _nextRound();
    }

    function _nextRound() private {
        _firstBlocks[++_clock.round] = uint40(Blocks.current());
        _clock.players = 0;
        _clock.holders = 0;
        _clock.closing = false;
        _start(Phase.Open);
    }

    function _requirePhase(uint32 round, Phase phase) private view {
        _requireCurrent(round, phase);
        uint40 deadline = _clock.deadline;
        require(deadline == 0 || block.timestamp <= deadline, DeadlinePassed(deadline));
    }

    function _requireCurrent(uint32 round, Phase phase) private view {
        require(round == _clock.round, WrongRound(_clock.round, round));
        require(phase == _clock.phase, WrongPhase(_clock.phase, phase));
    }

    function _duration(Phase phase) private view returns (uint256) {
        if (phase == Phase.Open) return OPEN_SECONDS;
        if (phase == Phase.Commit) return COMMIT_SECONDS;
        if (phase == Phase.Challenge) return CHALLENGE_SECONDS;
        if (phase == Phase.Prove) return PROVE_SECONDS;
        if (phase == Phase.Partition || phase == Phase.Exchange) return EXCHANGE_SECONDS;
        return 0;
    }
}
