// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {IVerifier} from "../verifier/IVerifier.sol";
import {Enrolment} from "./Enrolment.sol";
import {RelayPart} from "./RelayPart.sol";
import {Turns} from "./Turns.sol";
import {Verdict} from "./Verdict.sol";

/// @title The end of a relay: each site proves the final model's metrics on the data that it sealed
/// @notice The chain never holds the model. Each member derives a commitment from the accepted
/// weights, and the one that two thirds of them name is the one that every proof must be about.
contract SiteResults is Enrolment {
    /// @param members How many named this commitment.
    /// @param provers How many of them have a seal.
    struct Support {
        uint16 members;
        uint16 provers;
    }

    mapping(address member => bytes32 commitment) private _named;
    mapping(bytes32 commitment => Support) private _support;
    bytes32 private _leading;
    bytes32 private _agreed;

    event ModelCollected(address indexed member, bytes32 commitment);
    event CommitmentAgreed(bytes32 commitment);
    /// @param outputs The rounded metrics. The rest lets an audit verify the proof again.
    event ResultProved(address indexed member, bytes model, bytes data, bytes outputs, bytes proof);
    event ResultWithheld(address indexed member);

    error WrongCircuit();
    error WrongModel();
    error WrongData();

    constructor(
        IVerifier verifier,
        SealCircuit[] memory circuits
    ) RelayPart(verifier) Enrolment(circuits) {}

    /// @notice Says that the caller has the final model. It is served until all do, or time is up.
    /// @param commitment The hash of the commitment that the caller derives from it, or zero.
    function reportCollected(
        uint32 round,
        bytes32 commitment
    ) external acting(round, 0, Turns.Phase.Collect) {
        address member = _caller();
        emit ModelCollected(member, commitment);
        if (commitment != 0) {
            _named[member] = commitment;
            Support storage support = _support[commitment];
            if (_sites[member].sealedExamples != 0) support.provers++;
            if (++support.members > _support[_leading].members) _leading = commitment;
        }
    }

    /// @notice Verifies a result. The proof is bound to this chain, contract and member.
    function proveResult(
        uint32 round,
        bytes calldata encodedCircuit,
        bytes calldata model,
        bytes calldata data,
        bytes calldata outputs,
        bytes calldata proof
    ) external acting(round, 0, Turns.Phase.Prove) {
        address member = _caller();
        Site storage own = _sites[member];
        require(keccak256(encodedCircuit) == _circuits[own.sealedExamples], WrongCircuit());
        require(keccak256(model) == _agreed, WrongModel());
        require(keccak256(data) == own.seal, WrongData());
        bytes32 context = keccak256(abi.encode(block.chainid, address(this), member));
        VERIFIER.verify(context, encodedCircuit, model, data, outputs, proof);
        emit ResultProved(member, model, data, outputs, proof);
    }

    /// @notice Lets the relay end without the caller's result, as when its seal is lost.
    function withholdResult(uint32 round) external acting(round, 0, Turns.Phase.Prove) {
        emit ResultWithheld(_caller());
    }

    /// @notice Ends the collecting, and gives how many members now owe a proof.
    function agree(uint256 members) external onlyAggregator returns (uint256) {
        Support memory support = _support[_leading];
        if (_leading == 0 || !Verdict.hasQuorum(support.members, members)) return 0;
        _agreed = _leading;
        emit CommitmentAgreed(_leading);
        return support.provers;
    }

    function owesProof(address member) external view returns (bool) {
        return _named[member] == _agreed && _sites[member].sealedExamples != 0;
    }
}
