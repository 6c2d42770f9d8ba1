// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {Federation} from "../federation/Federation.sol";
import {Ballots} from "./Ballots.sol";
import {Draw} from "./Draw.sol";
import {RelayTerms} from "./RelayTerms.sol";
import {Turns} from "./Turns.sol";
import {Verdict} from "./Verdict.sol";

/// @title The relay protocol (TCLearn): one model passes from member to member, changed by vote
/// @notice Models stay off chain; the contract knows them by the SHA-256 of their files.
contract RelayAggregator is Draw, Turns, Ballots {
    /// @notice One entry of the history. Its votes are in the VoteRevealed events.
    struct Decision {
        uint32 round;
        uint8 attempt;
        address partner;
        bool accepted;
        bytes32 model;
    }

    /// @param model The last accepted model.
    /// @param proposal The model being voted on, or zero.
    /// @param decisions The length of the history.
    struct Status {
        Clock clock;
        address partner;
        bytes32 model;
        bytes32 proposal;
        uint256 decisions;
    }

    address private _partner;
    uint16 private _nextPartner;
    uint16 private _turnsWithoutProposal;
    bool private _drawn;
    Verdict.Bar private _bar;
    bytes32 private _model;
    bytes32 private _proposal;
    Decision[] private _history;
    mapping(address member => bool) private _collected;

    event RoundOpened(uint32 indexed round, address indexed partner, uint8 validators, bool drawn);
    event Proposed(uint32 indexed round, uint8 attempt, address indexed partner, bytes32 model);
    event CommitteeDrawn(uint32 indexed round, address[] validators);
    event VoteSealed(uint32 indexed round, uint8 attempt, address indexed validator, bytes32 seal);
    event VoteRevealed(
        uint32 indexed round,
        uint8 attempt,
        address indexed validator,
        int64 vote,
        bytes32 salt
    );
    event Decided(uint32 indexed round, uint8 attempt, bytes32 model, bool accepted);
    event ModelCollected(address indexed member);

    /// @notice The caller has no part in this phase, or has already played it.
    error NotAwaited(address caller);
    error VoteOutOfRange(int64 vote);

    modifier onlyAwaited() {
        require(isAwaited(msg.sender), NotAwaited(msg.sender));
        _;
    }

    constructor(
        RelayTerms.Terms memory agreed,
        bytes32 manifestHash,
        uint32 manifestSize
    ) Federation(Protocol.Relay, manifestHash, manifestSize) Turns(agreed) {
        _model = agreed.initialModel;
    }

    /// @notice Opens a round. After the first, `advance` does too, so no organizer is needed.
    function openRound(uint32 round) external onlyOrganizer {
        _requireStep(round, 0, Phase.Open);
        _requireManifest();
        _openRound();
    }

    function propose(
        uint32 round,
        uint8 attempt,
        bytes32 model
    ) external during(round, attempt, Phase.Propose) onlyAwaited {
        _proposal = model;
        _turnsWithoutProposal = 0;
        _openBallots(round, attempt, model);
        emit Proposed(round, attempt, msg.sender, model);
        // One draw serves the whole turn, so a retry cannot shop for a kinder committee.
        if (_drawn && attempt == 1) _start(Phase.Draw, _memberCount() - 1);
        else _startSealing();
    }

    /// @notice Ends the turn of a partner that has nothing more to propose.
    function pass(
        uint32 round,
        uint8 attempt
    ) external during(round, attempt, Phase.Propose) onlyAwaited {
        _endPhase();
    }

    function postTicket(
        uint32 round,
        uint256[2] calldata signature
    ) external during(round, 1, Phase.Draw) onlyAwaited {
        _enterDraw(round, signature, _bar.validators);
        _countAction();
    }

    function sealVote(
        uint32 round,
        uint8 attempt,
        bytes32 seal
    ) external during(round, attempt, Phase.Seal) onlyAwaited {
        _seal(seal);
        emit VoteSealed(round, attempt, msg.sender, seal);
        _countAction();
    }

    function revealVote(
        uint32 round,
        uint8 attempt,
        int64 vote,
        bytes32 salt
    ) external during(round, attempt, Phase.Reveal) onlyAwaited {
        require(vote >= _terms.rule.lowest && vote <= _terms.rule.highest, VoteOutOfRange(vote));
        _reveal(vote, salt);
        emit VoteRevealed(round, attempt, msg.sender, vote, salt);
        _countAction();
    }

    /// @notice Says that the caller has the final model. It is served until all do, or time is up.
    function reportCollected(uint32 round) external during(round, 0, Phase.Collect) onlyAwaited {
        _collected[msg.sender] = true;
        emit ModelCollected(msg.sender);
        _countAction();
    }

    function status() external view returns (Status memory) {
        return Status(_clock, _partner, _model, _proposal, _history.length);
    }

    /// @notice Up to `count` decisions, from number `start` on.
    function history(uint256 start, uint256 count) external view returns (Decision[] memory page) {
        uint256 left = start < _history.length ? _history.length - start : 0;
        page = new Decision[](count < left ? count : left);
        for (uint256 i = 0; i < page.length; i++) {
            page[i] = _history[start + i];
        }
    }

    /// @notice Whether this member has yet to act in the current phase.
    function isAwaited(address account) public view returns (bool) {
        if (!isMember(account)) return false;
        Phase phase = _clock.phase;
        if (phase == Phase.Collect) return !_collected[account];
        if (account == _partner) return phase == Phase.Propose;
        if (phase == Phase.Draw) return _mayEnterDraw(account, _clock.round);
        if (phase == Phase.Reveal) return _mayReveal(account);
        if (phase != Phase.Seal || _hasSealed(account)) return false;
        return !_drawn || _isSeated(account, _clock.round);
    }

    function isBetweenRounds() public view override returns (bool) {
        return _clock.phase == Phase.Open;
    }

    function _endPhase() internal override {
        Phase phase = _clock.phase;
        if (phase == Phase.Open) {
            _openRound();
        } else if (phase == Phase.Propose) {
            if (_clock.attempt == 1) _turnsWithoutProposal++;
            _endTurn();
        } else if (phase == Phase.Draw) {
            _endDraw();
        } else if (phase == Phase.Seal && Verdict.hasQuorum(_sealCount, _bar.validators)) {
            _start(Phase.Reveal, _sealCount);
        } else if (phase == Phase.Collect) {
            _start(Phase.Finished, 0);
        } else {
            bool accepted = Verdict.accepts(_bar, _votes);
            _record(accepted);
            if (accepted || _clock.attempt == _terms.tries) _endTurn();
            else _awaitProposal();
        }
    }

    function _openRound() private {
        uint256 count = _memberCount();
        _bar = RelayTerms.barFor(_terms.rule, count);
        _drawn = count - 1 > _bar.validators;
        uint256 number = _nextPartner < count ? _nextPartner : 0;
        _partner = _memberAt(number);
        _nextPartner = uint16(number + 1);
        _clearSeats();
        emit RoundOpened(_clock.round, _partner, _bar.validators, _drawn);
        _awaitProposal();
    }

    function _awaitProposal() private {
        _clock.attempt++;
        _start(Phase.Propose, 1);
    }

    /// @dev Ends the draw. Without a quorum of tickets, a minority could fill the committee.
    function _endDraw() private {
        uint256 candidates = _memberCount() - 1;
        if (Verdict.hasQuorum(candidates - _clock.awaited, candidates)) {
            emit CommitteeDrawn(_clock.round, _seated());
            _startSealing();
        } else {
            _record(false);
            _endTurn();
        }
    }

    function _startSealing() private {
        _start(Phase.Seal, _drawn ? _seatCount() : _bar.validators);
    }

    function _record(bool accepted) private {
        _history.push(Decision(_clock.round, _clock.attempt, _partner, accepted, _proposal));
        emit Decided(_clock.round, _clock.attempt, _proposal, accepted);
        if (accepted) _model = _proposal;
        _proposal = 0;
    }

    function _endTurn() private {
        _partner = address(0);
        _clock.attempt = 0;
        if (_clock.round == _terms.rounds || _turnsWithoutProposal >= _memberCount()) {
            _start(Phase.Collect, _memberCount());
        } else {
            _clock.round++;
            _start(Phase.Open, 0);
        }
    }
}
