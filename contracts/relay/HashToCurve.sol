// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

/// @title Hashing to G1 as in RFC 9380, suite BN254G1_XMD:SHA-256_SVDW_RO_
library HashToCurve {
    uint256 private constant P = 0x30644e72e131a029b85045b68181585d97816a916871ca8d3c208c16d87cfd47;
    /// @dev The even square root of -12.
    uint256 private constant ROOT = 0x16789af3a83522eb353c98fc6b36d713d5d8d1cc5dffffffa;
    uint256 private constant MINUS_16_THIRDS =
        0x10216f7ba065e00de81ac1e7808072c9dd2b2385cd7b438469602eb24829a9bd;

    error PrecompileFailed(address precompile);

    /// @param domain At most 255 bytes.
    function hash(bytes32 message, bytes memory domain) internal view returns (uint256[2] memory) {
        (uint256 first, uint256 second) = _hashToField(message, domain);
        return add(map(first), map(second));
    }

    function add(
        uint256[2] memory a,
        uint256[2] memory b
    ) internal view returns (uint256[2] memory) {
        return abi.decode(_run(address(6), abi.encode(a, b)), (uint256[2]));
    }

    /// @notice The Shallue-van de Woestijne map (section 6.6.1) with Z = 1.
    function map(uint256 u) internal view returns (uint256[2] memory point) {
        uint256 square = mulmod(4, mulmod(u, u, P), P);
        uint256 plus = addmod(1, square, P);
        uint256 minus = addmod(1, P - square, P);
        uint256 inverse = _power(mulmod(plus, minus, P), P - 2);
        uint256 spread = mulmod(mulmod(u, minus, P), mulmod(inverse, ROOT, P), P);
        uint256 last = mulmod(mulmod(plus, plus, P), inverse, P);
        uint256[3] memory candidates = [
            addmod((P - 1) / 2, P - spread, P),
            addmod((P - 1) / 2, spread, P),
            addmod(1, mulmod(MINUS_16_THIRDS, mulmod(last, last, P), P), P)
        ];
        for (uint256 i = 0; i < 3; i++) {
            uint256 x = candidates[i];
            uint256 ySquared = addmod(mulmod(mulmod(x, x, P), x, P), 3, P);
            uint256 y = _power(ySquared, (P + 1) / 4);
            point = [x, y % 2 == u % 2 ? y : P - y];
            if (mulmod(y, y, P) == ySquared) break;
        }
    }

    /// @dev expand_message_xmd to 96 bytes, read as two numbers of 48 bytes.
    function _hashToField(
        bytes32 message,
        bytes memory domain
    ) private pure returns (uint256 first, uint256 second) {
        bytes memory suffix = abi.encodePacked(domain, uint8(domain.length));
        bytes32 seed = sha256(
            abi.encodePacked(uint256(0), uint256(0), message, uint16(96), uint8(0), suffix)
        );
        bytes32 a = sha256(abi.encodePacked(seed, uint8(1), suffix));
        bytes32 b = sha256(abi.encodePacked(seed ^ a, uint8(2), suffix));
        bytes32 c = sha256(abi.encodePacked(seed ^ b, uint8(3), suffix));
        uint256 twoTo256 = addmod(type(uint256).max, 1, P);
        first = addmod(mulmod(uint256(a), 1 << 128, P), uint256(b) >> 128, P);
        second = addmod(mulmod(uint128(uint256(b)), twoTo256, P), uint256(c), P);
    }

    function _power(uint256 base, uint256 exponent) private view returns (uint256) {
        return abi.decode(_run(address(5), abi.encode(32, 32, 32, base, exponent, P)), (uint256));
    }

    function _run(address precompile, bytes memory input) private view returns (bytes memory) {
        (bool done, bytes memory output) = precompile.staticcall(input);
        require(done, PrecompileFailed(precompile));
        return output;
    }
}
