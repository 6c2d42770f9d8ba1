// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

interface IArbSys {
    function arbBlockNumber() external view returns (uint256);
}

library Blocks {
    address private constant ARB_SYS = address(100);

    /// @notice The number under which nodes file this block's logs.
    /// @dev On Arbitrum, `block.number` is that of the chain to which it settles.
    function current() internal view returns (uint64) {
        return uint64(ARB_SYS.code.length == 0 ? block.number : IArbSys(ARB_SYS).arbBlockNumber());
    }
}
