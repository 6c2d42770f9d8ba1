// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {CodeStore} from "../exchange/CodeStore.sol";
import {IVerifier} from "../verifier/IVerifier.sol";

/// @title Keeps circuits that are too long to share a transaction with their proof
/// @notice Anyone may add a part of a circuit, which is then known by its hash for good.
contract CircuitStore {
    using CodeStore for address[];

    mapping(bytes32 digest => address[]) private _parts;

    error PartMissing(bytes32 digest);

    function store(bytes calldata part) external {
        address[] storage pieces = _parts[keccak256(part)];
        if (pieces.length == 0) pieces.write(part);
    }

    function has(bytes32 digest) external view returns (bool) {
        return _parts[digest].length != 0;
    }

    /// @notice Has `verifier` check a proof, of the circuit whose parts have these hashes.
    function verify(
        IVerifier verifier,
        bytes32 context,
        bytes32[] calldata digests,
        bytes calldata model,
        bytes calldata batch,
        bytes calldata outputs,
        bytes calldata proof
    ) external view {
        bytes memory circuit = "";
        for (uint256 i = 0; i < digests.length; i++) {
            bytes memory part = _parts[digests[i]].read();
            // Hashing again means that nobody need trust the storage that this was deployed with.
            require(keccak256(part) == digests[i], PartMissing(digests[i]));
            circuit = bytes.concat(circuit, part);
        }
        verifier.verify(context, circuit, model, batch, outputs, proof);
    }
}
