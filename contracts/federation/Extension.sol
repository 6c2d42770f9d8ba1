// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {Membership} from "./Membership.sol";

/// @title Rounds beyond those of the terms: the organizer offers them, and every member accepts
/// @notice All numbers count the rounds that are added to the terms', over all offers so far.
abstract contract Extension is Membership {
    uint16 internal _addedRounds;
    uint16 private _offeredRounds;
    mapping(address member => uint256 rounds) private _accepted;

    event RoundsOffered(uint16 rounds);
    event RoundsAccepted(address indexed member, uint16 rounds);
    event RoundsAdded(uint16 rounds);

    error NoSuchOffer();
    error RoundsOver();

    /// @notice Replaces any open offer. Repeated, it passes over those who were removed since.
    function offerRounds(uint16 rounds) external onlyOrganizer {
        _offeredRounds = rounds;
        emit RoundsOffered(rounds);
        _addIfAccepted(rounds);
    }

    function acceptRounds(uint16 rounds) external {
        address account = _callingMember();
        require(rounds == _offeredRounds, NoSuchOffer());
        _accepted[account] = rounds;
        emit RoundsAccepted(account, rounds);
        _addIfAccepted(rounds);
    }

    /// @return added The rounds that all members have accepted.
    /// @return offered Those of the latest offer.
    /// @return accepted Those that this account last accepted.
    function extension(
        address account
    ) external view returns (uint256 added, uint256 offered, uint256 accepted) {
        return (_addedRounds, _offeredRounds, _accepted[account]);
    }

    /// @dev Whether the federation has begun to close.
    function _areRoundsOver() internal view virtual returns (bool);

    // solhint-disable-next-line no-empty-blocks
    function _afterAdding(uint16 rounds) internal virtual {}

    /// @dev Even a member that is leaving has its say, since it may come back until it is removed.
    function _addIfAccepted(uint16 rounds) private {
        require(!_areRoundsOver(), RoundsOver());
        require(rounds > _addedRounds, NoSuchOffer());
        for (uint256 i = 0; i < _memberCount(); i++) {
            if (_accepted[_memberAt(i)] < rounds) return;
        }
        _afterAdding(rounds - _addedRounds);
        _addedRounds = rounds;
        emit RoundsAdded(rounds);
    }
}
