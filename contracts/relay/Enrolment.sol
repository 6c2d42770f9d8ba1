// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {RelayPart} from "./RelayPart.sol";

/// @title What each member of a relay declares of its data, once, when it joins
abstract contract Enrolment is RelayPart {
    /// @notice The hash of the circuit that proves a result on a seal of so many examples.
    struct SealCircuit {
        uint16 examples;
        bytes32 hash;
    }

    /// @param firstRound The first round in which the declaration holds; 0 until there is one.
    /// @param examples How many the member says that it trains on; 0 asks for the usual weight.
    /// @param sealedExamples How many are behind `seal`; 0 for a member that proves no result.
    /// @param seal The hash of the commitment to them.
    struct Site {
        uint32 firstRound;
        uint32 examples;
        bool votes;
        uint16 sealedExamples;
        bytes32 seal;
    }

    mapping(uint256 examples => bytes32 hash) internal _circuits;
    mapping(address member => Site) internal _sites;
    address[] private _abstainers;
    uint8 private _mostEnrolled;

    event Enrolled(address indexed member, Site site, bytes32[2] sumKey);

    error NotMember(address account);
    error AlreadyEnrolled(address member);
    error NoCircuit(uint256 examples);

    constructor(SealCircuit[] memory circuits) {
        for (uint256 i = 0; i < circuits.length; i++) {
            _circuits[circuits[i].examples] = circuits[i].hash;
        }
    }

    /// @notice It cannot be changed, even by leaving and being admitted again.
    /// @param sumKey The public key to which the others encrypt the caller's shares of a sum.
    function enrol(
        uint32 examples,
        bool votes,
        uint16 sealedExamples,
        bytes32 seal,
        bytes32[2] calldata sumKey
    ) external {
        address member = _caller();
        require(RELAY.isMember(member), NotMember(member));
        require(_sites[member].firstRound == 0, AlreadyEnrolled(member));
        require(sealedExamples == 0 || _circuits[sealedExamples] != 0, NoCircuit(sealedExamples));
        Site memory declared = Site(RELAY.comingRound(), examples, votes, sealedExamples, seal);
        _sites[member] = declared;
        if (!votes) _abstainers.push(member);
        if (_mostEnrolled < type(uint8).max) {
            (address[] memory roster, ) = enrolled();
            uint256 most = roster.length < type(uint8).max ? roster.length : type(uint8).max;
            if (most > _mostEnrolled) _mostEnrolled = uint8(most);
        }
        emit Enrolled(member, declared, sumKey);
    }

    function site(address member) external view returns (Site memory) {
        return _sites[member];
    }

    /// @notice The most enrolled members that any enrolment has brought the relay to, up to 255.
    function mostEnrolled() external view returns (uint8) {
        return _mostEnrolled;
    }

    function circuit(uint256 examples) external view returns (bytes32) {
        return _circuits[examples];
    }

    /// @notice The members that have enrolled, in order, with their declared examples.
    function enrolled() public view returns (address[] memory roster, uint32[] memory declared) {
        address[] memory members = RELAY.members();
        uint256 count = 0;
        for (uint256 i = 0; i < members.length; i++) {
            if (_sites[members[i]].firstRound != 0) members[count++] = members[i];
        }
        (roster, declared) = (new address[](count), new uint32[](count));
        for (uint256 i = 0; i < count; i++) {
            (roster[i], declared[i]) = (members[i], _sites[members[i]].examples);
        }
    }

    /// @notice How many of the members abstain in this round, and how many of those are away.
    function abstainerCount(uint32 round) external view returns (uint256 count, uint256 away) {
        for (uint256 i = 0; i < _abstainers.length; i++) {
            if (!RELAY.isMember(_abstainers[i]) || !abstains(_abstainers[i], round)) continue;
            count++;
            if (RELAY.isAway(_abstainers[i])) away++;
        }
    }

    function abstains(address member, uint32 round) public view returns (bool) {
        Site storage declared = _sites[member];
        return declared.firstRound != 0 && declared.firstRound <= round && !declared.votes;
    }
}
