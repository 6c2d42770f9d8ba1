// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

/// @notice Bytes that are kept as the code of a chain of contracts: the address of the first, or
/// zero for no bytes. Each holds a STOP, so that it never runs, the next one's address, and data.
type Stored is address;

using CodeStore for Stored global;

/// @title Bytes kept as contract code
/// @notice Reading 3 KB back costs 3,000 gas, where storage would cost 200,000.
library CodeStore {
    uint256 private constant HEAD_BYTES = 21;
    uint256 private constant PIECE_BYTES = 24_576 - HEAD_BYTES; // EIP-170's limit

    error CodeNotStored();

    /// @notice Creates one contract for each 24,555 bytes, the last one first.
    function write(bytes memory data) internal returns (Stored) {
        address piece = address(0);
        for (uint256 end = data.length; end != 0;) {
            uint256 length = end < PIECE_BYTES ? end : PIECE_BYTES;
            end -= length;
            // PUSH2 size, DUP1, PUSH1 10, PUSH0, CODECOPY, PUSH0, RETURN; then the STOP.
            uint256 header = 0x61_0000_80_600a_5f_39_5f_f3_00 | ((length + HEAD_BYTES) << 64);
            header = (header << 160) | uint160(piece);
            assembly ("memory-safe") {
                // The 31-byte header borrows the word before the piece, which is then restored.
                let before := add(data, end)
                let borrowed := mload(before)
                mstore(before, header)
                piece := create(0, add(before, 1), add(length, 31))
                mstore(before, borrowed)
            }
            require(piece != address(0), CodeNotStored());
        }
        return Stored.wrap(piece);
    }

    function isEmpty(Stored self) internal pure returns (bool) {
        return Stored.unwrap(self) == address(0);
    }

    function read(Stored self) internal view returns (bytes memory data) {
        assembly ("memory-safe") {
            data := mload(0x40)
        }
        uint256 length = 0;
        for (address piece = Stored.unwrap(self); piece != address(0);) {
            assembly ("memory-safe") {
                // Append the piece's data, and go on to the address in its head.
                let size := sub(extcodesize(piece), HEAD_BYTES)
                extcodecopy(piece, add(add(data, 32), length), HEAD_BYTES, size)
                length := add(length, size)
                extcodecopy(piece, 0, 1, 20)
                piece := shr(96, mload(0))
            }
        }
        assembly ("memory-safe") {
            // Nothing above allocates, so the memory just filled can be claimed now.
            mstore(data, length)
            mstore(0x40, add(data, and(add(length, 63), not(31))))
        }
    }

    /// @notice Makes a view call with the stored bytes as one argument, and gives its answer. The
    /// compiler's encoder would copy them once more, word by word, at two gas a byte.
    /// @param encoded The call, with anything for that argument. It is changed.
    /// @param place The argument's number, from 0.
    function passTo(
        Stored self,
        address target,
        bytes memory encoded,
        uint256 place
    ) internal view returns (bytes memory answer) {
        bytes memory data = read(self);
        assembly ("memory-safe") {
            // The data lies after the call, so one stretch of memory has both. Point there.
            let arguments := add(encoded, 36)
            mstore(add(arguments, mul(place, 32)), sub(data, arguments))
            let length := add(sub(data, encoded), mload(data))
            let succeeded := staticcall(gas(), target, add(encoded, 32), length, 0, 0)
            answer := mload(0x40)
            mstore(answer, returndatasize())
            returndatacopy(add(answer, 32), 0, returndatasize())
            if iszero(succeeded) {
                revert(add(answer, 32), returndatasize())
            }
            mstore(0x40, add(answer, and(add(returndatasize(), 63), not(31))))
        }
    }
}
