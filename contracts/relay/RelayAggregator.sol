// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {Federation} from "../federation/Federation.sol";
import {IVerifier} from "../verifier/IVerifier.sol";
import {Ballots} from "./Ballots.sol";
import {Draw} from "./Draw.sol";
import {Enrolment} from "./Enrolment.sol";
import {HiddenSum} from "./HiddenSum.sol";
import {Judge} from "./Judge.sol";
import {Panel} from "./Panel.sol";
import {RelayTerms} from "./RelayTerms.sol";
import {SiteResults} from "./SiteResults.sol";
import {Turns} from "./Turns.sol";
import {Verdict} from "./Verdict.sol";

/// @title The relay protocol (TCLearn): the members share one model, and change it by vote
/// @notice Models stay off chain; the contract knows them by the SHA-256 of their files. A proposal
/// is one partner's, or else the hidden sum of all members' updates, and then has no partner.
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
    /// @param parallel Whether proposals are hidden sums. Once they are, they stay so.
    struct Status {
        Clock clock;
        address partner;
        bytes32 model;
        bytes32 proposal;
        uint256 decisions;
        bool parallel;
    }

    IVerifier private immutable VERIFIER;
    SiteResults private immutable SITES;
    HiddenSum private immutable SUM;

    address private _partner;
    uint16 private _nextPartner;
    uint16 private _turnsWithoutProposal;
    uint16 private _roundsWithoutGain;
    /// @dev How many may vote in this round, and are not away.
    uint16 private _candidates;
    bool private _parallel;
    Verdict.Bar private _bar;
    bytes32 private _model;
    bytes32 private _proposal;
    Decision[] private _history;
    /// @dev The serial number of the phase in which a member last acted through a part.
    mapping(address member => uint64) private _lastActions;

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

    /// @notice The caller has no part in this phase, or has already played it.
    error NotAwaited(address caller);
    error NotPart(address caller);
    error TooLittleGas();
    error VoteOutOfRange(int64 vote);

    modifier onlyAwaited() {
        _requireAwaited(_caller());
        _;
    }

    modifier onlyPart() {
        require(msg.sender == address(SUM) || msg.sender == address(SITES), NotPart(msg.sender));
        _;
    }

    /// @param sumCircuit The hash of the circuit that bounds an update.
    constructor(
        IVerifier verifier,
        Judge judge_,
        RelayTerms.Terms memory agreed,
        bytes32 sumCircuit,
        Enrolment.SealCircuit[] memory sealCircuits,
        bytes32 manifestHash,
        uint32 manifestSize
    ) Federation(Protocol.Relay, manifestHash, manifestSize) Draw(judge_) Turns(agreed) {
        _model = agreed.initialModel;
        VERIFIER = verifier;
        SITES = new SiteResults(verifier, sealCircuits);
        SUM = new HiddenSum(verifier, SITES, sumCircuit);
    }

    /// @notice Opens a round. After the first, `advance` does too, so no organizer is needed.
    function openRound(uint32 round) external {
        if (msg.sender != address(this)) _requireOrganizer();
        _requireStep(round, 0, Phase.Open);
        _requireManifest();
        _openRound();
    }

    function propose(
        uint32 round,
        uint8 attempt,
        bytes32 model
    ) external during(round, attempt, Phase.Propose) onlyAwaited {
        _turnsWithoutProposal = 0;
        _putToVote(model);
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
        _seal(_caller(), seal);
        emit VoteSealed(round, attempt, _caller(), seal);
        _countAction();
    }

    function revealVote(
        uint32 round,
        uint8 attempt,
        int64 vote,
        bytes32 salt
    ) external during(round, attempt, Phase.Reveal) onlyAwaited {
        require(vote >= _terms.rule.lowest && vote <= _terms.rule.highest, VoteOutOfRange(vote));
        _reveal(_caller(), vote, salt);
        emit VoteRevealed(round, attempt, _caller(), vote, salt);
        _countAction();
    }

    /// @notice See IRelay.
    function beginAction(
        address account,
        uint32 round,
        uint8 attempt,
        Phase phase
    ) external onlyPart during(round, attempt, phase) {
        _requireAwaited(account);
        _lastActions[account] = _clock.serial;
    }

    /// @notice See IRelay.
    function endAction() external onlyPart {
        _countAction();
    }

    /// @notice See IRelay.
    function comingRound() external view returns (uint32) {
        require(!_areRoundsOver(), RoundsOver());
        return isBetweenRounds() ? _clock.round : _clock.round + 1;
    }

    function parts() external view returns (IVerifier verifier, SiteResults sites, HiddenSum sum) {
        return (VERIFIER, SITES, SUM);
    }

    function status() external view returns (Status memory) {
        return Status(_clock, _partner, _model, _proposal, _history.length, _parallel);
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
        if (!isMember(account) || isAway(account)) return false;
        if (_lastActions[account] == _clock.serial) return false;
        Phase phase = _clock.phase;
        if (phase == Phase.Collect) return true;
        if (phase == Phase.Prove) return SITES.owesProof(account);
        if (_isSumming(phase)) return SUM.awaits(account, phase);
        if (account == _partner) return phase == Phase.Propose;
        if (phase == Phase.Reveal) return _mayReveal(account);
        if (SITES.abstains(account, _clock.round)) return false;
        if (phase == Phase.Draw) return _mayEnterDraw(account, _clock.round);
        if (phase != Phase.Seal || _hasSealed(account)) return false;
        return !_isDrawn() || _isSeated(account, _clock.round);
    }

    function isBetweenRounds() public view override returns (bool) {
        return _clock.phase == Phase.Open;
    }

    function _areRoundsOver() internal view override returns (bool) {
        return _clock.phase >= Phase.Collect;
    }

    /// @dev A wait counts towards the relay's end only while most members are there.
    function _beforeAttendance() internal override {
        if (isBetweenRounds() && _clock.deadline != 0 && !_areMostPresent()) _renewDeadline();
    }

    function _endPhase() internal override {
        Phase phase = _clock.phase;
        if (phase == Phase.Open) {
            if (_hasWaitedOut()) _openOrClose();
            else _openRound();
        } else if (phase == Phase.Propose) {
            if (_clock.attempt == 1) _turnsWithoutProposal++;
            _endTurn();
        } else if (_isSumming(phase)) {
            _continueSum();
        } else if (phase == Phase.Draw) {
            _endDraw();
        } else if (phase == Phase.Seal && Verdict.hasQuorum(_sealCount, _bar.validators)) {
            _start(Phase.Reveal, _sealCount);
        } else if (phase < Phase.Collect) {
            _endVote();
        } else {
            uint256 provers = phase == Phase.Collect ? SITES.agree(_memberCount()) : 0;
            _start(provers == 0 ? Phase.Finished : Phase.Prove, provers);
        }
    }

    /// @dev Opens the round if it can, and otherwise goes on to the relay's end.
    function _openOrClose() private {
        // solhint-disable-next-line no-empty-blocks
        try this.openRound(_clock.round) {} catch (bytes memory refusal) {
            // Every refusal has a name. A caller that starves the call gets none.
            require(refusal.length != 0, TooLittleGas());
            _start(Phase.Collect, _callRoll());
        }
    }

    function _openRound() private {
        uint256 count = _memberCount();
        uint32 round = _clock.round;
        _parallel = _parallel || RelayTerms.isParallel(_terms.partners, count);
        RelayTerms.Rule storage rule = _terms.rule;
        Panel.Shape memory shape = Panel.Shape(rule.test, rule.liars, rule.committee);
        JUDGE.requireMembers(shape, count, _parallel);
        uint256 present = _callRoll();
        require(present != 0, RelayTerms.TooManyAway());
        (uint256 abstainers, uint256 abstainersAway) = SITES.abstainerCount(round);
        if (!_parallel) {
            uint256 number = _nextPartner < count ? _nextPartner : 0;
            while (isAway(_memberAt(number))) number = (number + 1) % count;
            _partner = _memberAt(number);
            _nextPartner = uint16(number + 1);
            if (!SITES.abstains(_partner, round)) abstainers++;
        }
        _candidates = uint16(present + abstainersAway - abstainers);
        _setBar(shape, count - abstainers);
        _clearSeats();
        emit RoundOpened(round, _partner, _bar.validators, _isDrawn());
        if (_parallel) {
            _roundsWithoutGain++;
            _clock.attempt = 1;
            _continueSum();
        } else {
            _awaitProposal();
        }
    }

    /// @param voters How many may vote in this round, away or not.
    function _setBar(Panel.Shape memory shape, uint256 voters) private {
        (uint8 validators, uint8 liars, uint256 place) = JUDGE.panel(shape, voters, _candidates);
        _bar = Verdict.Bar({
            validators: validators,
            liars: liars,
            critical: _terms.rule.criticals[place],
            lowest: _terms.rule.lowest,
            studentised: shape.test == RelayTerms.Test.GlobalStudent
        });
    }

    function _awaitProposal() private {
        _clock.attempt++;
        _start(Phase.Propose, 1);
    }

    function _continueSum() private {
        (Phase next, uint256 awaited, bytes32 model) = SUM.next(_clock.round, _clock.phase);
        if (_isSumming(next)) _start(next, awaited);
        else if (model != 0) _putToVote(model);
        else _endTurn();
    }

    function _putToVote(bytes32 model) private {
        _proposal = model;
        _openBallots(_clock.round, _clock.attempt, model);
        emit Proposed(_clock.round, _clock.attempt, _partner, model);
        if (_bar.validators == 0) {
            _record(true);
            _endTurn();
        } else if (_isDrawn() && _clock.attempt == 1) {
            // One draw serves the whole turn, so a retry cannot shop for a kinder committee.
            _start(Phase.Draw, _candidates);
        } else {
            _startSealing();
        }
    }

    /// @dev Ends the draw. Without a quorum of tickets, a minority could fill the committee.
    function _endDraw() private {
        if (Verdict.hasQuorum(_candidates - _clock.awaited, _candidates)) {
            emit CommitteeDrawn(_clock.round, _seated());
            _startSealing();
        } else {
            _record(false);
            _endTurn();
        }
    }

    function _startSealing() private {
        _start(Phase.Seal, _isDrawn() ? _seatCount() : _candidates);
    }

    function _endVote() private {
        bool accepted = JUDGE.accepts(_bar, _votes);
        _record(accepted);
        if (accepted) _roundsWithoutGain = 0;
        if (accepted || _parallel || _clock.attempt == _terms.tries) _endTurn();
        else _awaitProposal();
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
        bool spent =
            _parallel
                ? _roundsWithoutGain >= _terms.patience
                : _turnsWithoutProposal >= _memberCount();
        if (spent || _clock.round == uint256(_terms.rounds) + _addedRounds) {
            _start(Phase.Collect, _callRoll());
        } else {
            _clock.round++;
            _start(Phase.Open, 0);
        }
    }

    function _requireAwaited(address account) private view {
        require(isAwaited(account), NotAwaited(account));
    }

    /// @dev Whether most members have been there, and no round has opened for as long as rounds
    /// in which nobody acts could have put off the end.
    function _hasWaitedOut() private view returns (bool) {
        uint256 longest = uint256(_terms.patience) * _terms.durations.propose;
        return block.timestamp > _clock.deadline + longest && _areMostPresent();
    }

    function _areMostPresent() private view returns (bool) {
        return 2 * _awayCount < _memberCount();
    }

    function _isDrawn() private view returns (bool) {
        return _bar.validators != 0 && _candidates > _bar.validators;
    }

    function _isSumming(Phase phase) private pure returns (bool) {
        return phase > Phase.Propose && phase < Phase.Draw;
    }
}
