// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {CodeStore, Stored} from "../exchange/CodeStore.sol";
import {IVerifier} from "../verifier/IVerifier.sol";

/// @title Keeps circuits that are too long to share a transaction with their proof
/// @notice Anyone may add a part of a circuit, which is then known by its hash for good.
contract CircuitStore {
    mapping(bytes32 digest => Stored) private _parts;

    error PartMissing(bytes32 digest);

    function store(bytes calldata part) external {
        bytes32 digest = keccak256(part);
        if (_parts[digest].isEmpty()) _parts[digest] = CodeStore.write(part);
    }

    function has(bytes32 digest) external view returns (bool) {
        return !_parts[digest].isEmpty();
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
