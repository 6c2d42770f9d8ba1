// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

/// @title Bytes kept as contract code
/// @notice Reading 3 KB back costs 3,000 gas, where storage would cost 200,000.
library CodeStore {
    /// @dev EIP-170's limit, less a leading STOP that keeps the data from ever running.
    uint256 private constant PIECE_BYTES = 24_575;

    error CodeNotStored();

    /// @notice Appends `data` to `pieces`, as one contract for each 24,575 bytes.
    function write(address[] storage pieces, bytes memory data) internal {
        for (uint256 start = 0; start < data.length; start += PIECE_BYTES) {
            uint256 length = data.length - start < PIECE_BYTES ? data.length - start : PIECE_BYTES;
            // PUSH2 size, DUP1, PUSH1 10, PUSH0, CODECOPY, PUSH0, RETURN; then the STOP.
            uint256 header = 0x61_0000_80_600a_5f_39_5f_f3_00 | ((length + 1) << 64);
            address piece;
            assembly ("memory-safe") {
                // The 11-byte header borrows the word before the piece, which is then restored.
                let before := add(data, start)
                let borrowed := mload(before)
                mstore(before, header)
                piece := create(0, add(before, 21), add(length, 11))
                mstore(before, borrowed)
            }
            require(piece != address(0), CodeNotStored());
            pieces.push(piece);
        }
    }

    function read(address[] storage pieces) internal view returns (bytes memory data) {
        assembly ("memory-safe") {
            data := mload(0x40)
        }
        uint256 length = 0;
        uint256 count = pieces.length;
        for (uint256 i = 0; i < count; i++) {
            address piece = pieces[i];
            assembly ("memory-safe") {
                // Skip the STOP, and append the rest.
                let size := sub(extcodesize(piece), 1)
                extcodecopy(piece, add(add(data, 32), length), 1, size)
                length := add(length, size)
            }
        }
        assembly ("memory-safe") {
            // Nothing above allocates, so the memory just filled can be claimed now.
            mstore(data, length)
            mstore(0x40, add(data, and(add(length, 63), not(31))))
        }
    }
}
