// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {Federation} from "../federation/Federation.sol";
import {Judge} from "./Judge.sol";

/// @title The draw of a committee, by each candidate's own verifiable random ticket
/// @notice A ticket is the hash of a member's BLS signature on the round, and the lowest tickets
/// win. There is no shared seed to bias: holding a ticket back only gives up one's own seat, and
/// nothing of the partner's or of the proposal is signed. A key is set once, and salted only
/// afterwards, so a member cannot search for one that wins in chosen rounds.
abstract contract Draw is Federation {
    struct DrawKey {
        uint256[4] key;
        bytes32 salt;
        uint32 lastTicket;
        uint32 lastSeat;
    }

    Judge internal immutable JUDGE;

    mapping(address member => DrawKey) private _keys;
    /// @dev The top 96 bits of a ticket, then its holder.
    uint256[] private _seats;

    event DrawKeyRegistered(address indexed member, uint256[4] key, uint256[2] possession);
    event DrawKeySalted(address indexed member, bytes32 salt);
    event TicketPosted(uint32 indexed round, address indexed member, uint256[2] signature);

    error KeyAlreadySet(address member);
    error NoKey(address member);
    error InvalidSalt();
    error InvalidSignature();

    constructor(Judge judge_) {
        JUDGE = judge_;
    }

    /// @param possession The key's signature on round 0, with the key's hash for a salt.
    function registerDrawKey(uint256[4] calldata key, uint256[2] calldata possession) external {
        address account = _callingMember();
        require(!_hasKey(account), KeyAlreadySet(account));
        bytes32 message = _message(0, keccak256(abi.encode(key)));
        require(JUDGE.verify(key, message, possession), InvalidSignature());
        _keys[account].key = key;
        emit DrawKeyRegistered(account, key, possession);
    }

    /// @notice Salts a key. Without its secret, the organizer cannot tell what a salt will draw.
    function saltDrawKey(address account, bytes32 salt) external onlyOrganizer betweenRounds {
        require(_hasKey(account), NoKey(account));
        require(_keys[account].salt == 0, KeyAlreadySet(account));
        require(salt != 0, InvalidSalt());
        _keys[account].salt = salt;
        emit DrawKeySalted(account, salt);
    }

    function judge() external view returns (Judge) {
        return JUDGE;
    }

    function drawKey(address account) external view returns (DrawKey memory) {
        return _keys[account];
    }

    /// @dev Seats the caller if its ticket is among the lowest `size` so far.
    function _enterDraw(uint32 round, uint256[2] calldata signature, uint256 size) internal {
        address account = _caller();
        DrawKey storage own = _keys[account];
        require(JUDGE.verify(own.key, _message(round, own.salt), signature), InvalidSignature());
        own.lastTicket = round;
        emit TicketPosted(round, account, signature);

        uint256 ticket = uint256(keccak256(abi.encode(signature))) >> 160;
        uint256 seat = (ticket << 160) | uint160(account);
        if (_seats.length < size) {
            _seats.push(seat);
        } else {
            uint256 highest = _highestSeat();
            if (seat > _seats[highest]) return;
            _keys[address(uint160(_seats[highest]))].lastSeat = 0;
            _seats[highest] = seat;
        }
        own.lastSeat = round;
    }

    function _clearSeats() internal {
        delete _seats;
    }

    function _seated() internal view returns (address[] memory committee) {
        committee = new address[](_seats.length);
        for (uint256 i = 0; i < committee.length; i++) {
            committee[i] = address(uint160(_seats[i]));
        }
    }

    function _seatCount() internal view returns (uint256) {
        return _seats.length;
    }

    function _isSeated(address account, uint32 round) internal view returns (bool) {
        return _keys[account].lastSeat == round;
    }

    function _mayEnterDraw(address account, uint32 round) internal view returns (bool) {
        return _keys[account].salt != 0 && _keys[account].lastTicket != round;
    }

    function _hasKey(address account) private view returns (bool) {
        uint256[4] storage key = _keys[account].key;
        return (key[0] | key[1] | key[2] | key[3]) != 0;
    }

    /// @dev What a ticket signs. It names the signer, so that equal secrets still draw apart.
    function _message(uint32 round, bytes32 salt) private view returns (bytes32) {
        return keccak256(abi.encode(block.chainid, address(this), _caller(), round, salt));
    }

    function _highestSeat() private view returns (uint256 highest) {
        for (uint256 i = 1; i < _seats.length; i++) {
            if (_seats[i] > _seats[highest]) highest = i;
        }
    }
}
