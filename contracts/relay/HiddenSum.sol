// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {Blocks} from "../federation/Blocks.sol";
import {IVerifier} from "../verifier/IVerifier.sol";
import {Enrolment} from "./Enrolment.sol";
import {RelayPart} from "./RelayPart.sol";
import {RelayTerms} from "./RelayTerms.sol";
import {Turns} from "./Turns.sol";
import {Weights} from "./Weights.sol";

/// @title The public side of a hidden sum: bounded commitments, complaints, and what it came to
/// @notice The contract verifies each update's bounds, and orders the members' posts. Who
/// contributes follows from those posts by a rule that every member and any audit computes.
contract HiddenSum is RelayPart {
    /// @notice What a member made of the sum. All zeros say that the round is void.
    /// @param model The SHA-256 of the proposal's weights.
    /// @param course That of the file with all else that the members share: momentum and bounds.
    /// @param contributors A bit for each seat of the roster.
    /// @param moved Whether the next round trains from another model than this one did.
    struct Outcome {
        bytes32 model;
        bytes32 course;
        uint256 contributors;
        bool moved;
    }

    /// @param median Of the declared examples. It stands while `seen`, and so do the weights.
    /// @param seen Whether a sum from the model that members train from may have been opened.
    /// @param since The block of the first round that such a sum may be of, or of this round.
    /// @param mostSeats The most members that were ever enrolled at once.
    /// @param posts How many have committed, or in the Check phase reported.
    struct Progress {
        uint32 median;
        bool seen;
        uint64 since;
        uint8 seats;
        uint8 mostSeats;
        uint8 dealers;
        uint8 posts;
        bool disputed;
    }

    uint256 private constant MOST_SEATS = 255;

    Enrolment private immutable SITES;
    bytes32 private immutable CIRCUIT;

    Progress private _progress;
    bytes32 private _course;
    bytes32 private _proposal;
    uint32 private _round;
    bool private _settled;
    mapping(address member => uint32 round) private _committed;
    mapping(bytes32 outcome => uint256 members) private _support;

    /// @param course The hash of the course that the round starts from; zero for the first.
    event SumBegun(
        uint32 indexed round,
        address[] roster,
        uint8[] weights,
        bytes32 course,
        uint8 mostSeats
    );
    event UpdateCommitted(
        uint32 indexed round,
        address indexed member,
        bytes commitment,
        bytes notice
    );
    event SatOut(uint32 indexed round, address indexed member);
    event Checked(uint32 indexed round, address indexed member, bytes report);
    event Vouched(uint32 indexed round, address indexed member, uint256 dealers);
    event AddingBegun(uint32 indexed round);
    event Added(uint32 indexed round, address indexed member, Outcome outcome);
    event SumAgreed(uint32 indexed round, Outcome outcome);

    error TooManyForASum(uint256 members, uint256 limit);
    error TooManyAway();
    error IndirectCall();
    error WrongCircuit();
    error PostTooLong(uint256 length, uint256 limit);
    error TooFewContributors(uint256 contributors, uint256 needed);

    constructor(IVerifier verifier, Enrolment sites, bytes32 circuitHash) RelayPart(verifier) {
        SITES = sites;
        CIRCUIT = circuitHash;
    }

    /// @notice Commits to an update. The proof is bound to this chain, contract, round and member.
    /// @param notice What the other members need to check their shares of the update.
    function commit(
        uint32 round,
        bytes calldata encodedCircuit,
        bytes calldata commitment,
        bytes calldata notice,
        bytes calldata proof
    ) external acting(round, 1, Turns.Phase.Commit) {
        // An audit finds the proof in the transaction's input. An account with code (EIP-7702)
        // could call itself first, and hide it.
        // solhint-disable-next-line avoid-tx-origin
        require(msg.sender == tx.origin && msg.sender.code.length == 0, IndirectCall());
        require(keccak256(encodedCircuit) == CIRCUIT, WrongCircuit());
        _requireShort(notice);
        address member = _caller();
        uint16 weight = Weights.weight(SITES.site(member).examples, _progress.median);
        bytes32 context = keccak256(abi.encode(block.chainid, address(this), round, member));
        bytes memory limit = abi.encodePacked(weight * weight);
        VERIFIER.verify(context, encodedCircuit, commitment, "", limit, proof);
        _committed[member] = round;
        _progress.posts++;
        emit UpdateCommitted(round, member, commitment, notice);
    }

    /// @notice Spares the others the wait for a member that has no update to give.
    function sitOut(uint32 round) external acting(round, 1, Turns.Phase.Commit) {
        emit SatOut(round, _caller());
    }

    /// @param report The caller's complaints about the shares that it was dealt; empty for none.
    function check(
        uint32 round,
        bytes calldata report
    ) external acting(round, 1, Turns.Phase.Check) {
        _requireShort(report);
        _progress.posts++;
        if (report.length != 0) _progress.disputed = true;
        emit Checked(round, _caller(), report);
    }

    /// @param dealers A bit for each seat whose disputed shares the caller holds, and found sound.
    function vouch(uint32 round, uint256 dealers) external acting(round, 1, Turns.Phase.Vouch) {
        emit Vouched(round, _caller(), dealers);
    }

    /// @notice The first outcome that more members post than may collude is the round's.
    function add(
        uint32 round,
        Outcome calldata outcome
    ) external acting(round, 1, Turns.Phase.Add) {
        emit Added(round, _caller(), outcome);
        if (outcome.model != 0) _back(round, outcome);
    }

    /// @notice Ends a phase, or with Open begins a sum.
    /// @return following The next phase, or Open once the sum is over.
    /// @return awaited How many members act in it.
    /// @return proposal What a sum that is over came to; zero for a void one.
    function next(
        uint32 round,
        Turns.Phase ended
    ) external onlyAggregator returns (Turns.Phase following, uint256 awaited, bytes32 proposal) {
        if (ended == Turns.Phase.Open) {
            awaited = _begin(round);
            following = awaited < _quorum() ? Turns.Phase.Open : Turns.Phase.Commit;
            return (following, awaited, 0);
        }
        if (ended == Turns.Phase.Add) {
            return (Turns.Phase.Open, 0, _settled ? _proposal : bytes32(0));
        }
        Progress storage progress = _progress;
        if (ended == Turns.Phase.Commit) {
            (progress.dealers, progress.posts) = (progress.posts, 0);
            following = progress.dealers < _quorum() ? Turns.Phase.Open : Turns.Phase.Check;
        } else if (progress.posts < _max(progress.seats - _tolerated(), _tolerated() + 1)) {
            following = Turns.Phase.Open;
        } else if (ended == Turns.Phase.Check && progress.disputed) {
            following = Turns.Phase.Vouch;
        } else {
            following = Turns.Phase.Add;
            progress.seen = true;
            emit AddingBegun(round);
        }
        awaited = progress.dealers;
    }

    /// @notice Whether the member has a part in this phase of the sum.
    function awaits(address member, Turns.Phase phase) external view returns (bool) {
        if (phase != Turns.Phase.Commit) return _committed[member] == _round;
        uint32 firstRound = SITES.site(member).firstRound;
        return firstRound != 0 && firstRound <= _round;
    }

    /// @return course The hash of the latest course; zero before the first sum.
    /// @return since The block from which on events bear on the present sum.
    function standing() external view returns (bytes32 course, uint64 since) {
        return (_course, _progress.since);
    }

    function circuit() external view returns (bytes32) {
        return CIRCUIT;
    }

    /// @dev Seats every member that has enrolled, and gives how many of them are present. One that
    /// is away keeps its seat, so a pause changes neither the threshold nor the weights.
    function _begin(uint32 round) private returns (uint256 present) {
        (address[] memory roster, uint32[] memory declared) = SITES.enrolled();
        uint256 seats = roster.length;
        require(seats <= MOST_SEATS, TooManyForASum(seats, MOST_SEATS));
        Progress memory last = _progress;
        if (!last.seen) {
            (last.median, last.since) = (Weights.median(declared), Blocks.current());
        }
        uint8 most = uint8(_max(_max(seats, last.mostSeats), SITES.mostEnrolled()));
        _progress = Progress(last.median, last.seen, last.since, uint8(seats), most, 0, 0, false);
        (_round, _settled) = (round, false);
        uint8[] memory weights = new uint8[](seats);
        for (uint256 seat = 0; seat < seats; seat++) {
            weights[seat] = Weights.weight(declared[seat], last.median);
            if (!RELAY.isAway(roster[seat])) present++;
        }
        require(present == seats || present >= _quorum(), TooManyAway());
        emit SumBegun(round, roster, weights, _course, most);
    }

    function _back(uint32 round, Outcome calldata outcome) private {
        uint256 contributors = 0;
        for (uint256 seat = 0; seat < _progress.seats; seat++) {
            contributors += (outcome.contributors >> seat) & 1;
        }
        require(contributors >= _quorum(), TooFewContributors(contributors, _quorum()));
        if (_settled || ++_support[keccak256(abi.encode(round, outcome))] <= _tolerated()) return;
        (_settled, _proposal, _course) = (true, outcome.model, outcome.course);
        if (outcome.moved) _progress.seen = false;
        emit SumAgreed(round, outcome);
    }

    /// @dev How many members may collude. Removals do not lower it, or the organizer could remove
    /// honest members until its accomplices were enough to read an update.
    function _tolerated() private view returns (uint256) {
        return _max(_progress.seats / 3, (_max(_progress.mostSeats, 1) - 1) / 3);
    }

    /// @dev The fewest contributors that a sum opens over.
    function _quorum() private view returns (uint256) {
        uint256 twoThirds = _progress.seats - _progress.seats / 3;
        return _max(_max(twoThirds, RelayTerms.FEWEST_IN_A_SUM), _tolerated() + 2);
    }

    function _requireShort(bytes calldata post) private view {
        uint256 limit = 256 * uint256(_progress.seats) + 1024;
        require(post.length <= limit, PostTooLong(post.length, limit));
    }

    function _max(uint256 a, uint256 b) private pure returns (uint256) {
        return a > b ? a : b;
    }
}
