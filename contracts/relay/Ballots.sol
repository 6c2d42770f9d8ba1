// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

/// @title Sealed votes on one proposal at a time
/// @notice A seal binds the chain, the contract, the proposal and the voter, so a copy of it
/// cannot be opened by anyone else, or for any other proposal.
abstract contract Ballots {
    /// @param proposal The number, from 1, of the latest proposal that this voter sealed for.
    struct Ballot {
        bytes32 seal;
        uint64 proposal;
        bool revealed;
    }

    bytes32 private constant VOTE_DOMAIN = keccak256("covey/1/seal/vote");

    mapping(address voter => Ballot) private _ballots;
    uint64 private _proposals;
    uint16 internal _sealCount;
    bytes32 private _subject;
    int64[] internal _votes;

    error SealMismatch();

    function _openBallots(uint32 round, uint8 attempt, bytes32 model) internal {
        _proposals++;
        _sealCount = 0;
        _subject = keccak256(abi.encode(block.chainid, address(this), round, attempt, model));
        delete _votes;
    }

    function _seal(address voter, bytes32 seal) internal {
        _ballots[voter] = Ballot(seal, _proposals, false);
        _sealCount++;
    }

    function _reveal(address voter, int64 vote, bytes32 salt) internal {
        Ballot storage ballot = _ballots[voter];
        bytes32 seal = keccak256(abi.encode(VOTE_DOMAIN, _subject, voter, vote, salt));
        require(seal == ballot.seal, SealMismatch());
        ballot.revealed = true;
        _votes.push(vote);
    }

    function _hasSealed(address voter) internal view returns (bool) {
        return _ballots[voter].proposal == _proposals;
    }

    function _mayReveal(address voter) internal view returns (bool) {
        return _hasSealed(voter) && !_ballots[voter].revealed;
    }
}
