// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {HashToCurve} from "./HashToCurve.sol";

/// @title BLS signatures on BN254: signatures in G1, keys in G2, encoded as in EIP-197
/// @notice A key and a message have one valid signature, which makes it a verifiable random value.
abstract contract Bls {
    bytes private constant DOMAIN = "COVEY-V1-RELAY-DRAW-BN254G1_XMD:SHA-256_SVDW_RO_";

    /// @dev The precompile refuses coordinates that are not reduced and keys outside G2. Infinity
    /// is refused here: it would sign every message under the zero key.
    function verify(
        uint256[4] calldata key,
        bytes32 message,
        uint256[2] calldata signature
    ) external view returns (bool) {
        if (signature[0] == 0 && signature[1] == 0) return false;
        uint256[4] memory minusGenerator = [
            0x198e9393920d483a7260bfb731fb5d25f1aa493335a9e71297e485b7aef312c2,
            0x1800deef121f1e76426a00665e5c4479674322d4f75edadd46debd5cd992f6ed,
            0x275dc4a288d1afb3cbb1ac09187524c7db36395df7be3b99e673b13a075a65ec,
            0x1d9befcd05a5323e6da4d435f3b617cdb3af83285c2df711ef39c01571827f9d
        ];
        (bool done, bytes memory verdict) = address(8).staticcall(
            abi.encode(signature, minusGenerator, HashToCurve.hash(message, DOMAIN), key)
        );
        return done && abi.decode(verdict, (bool));
    }
}
