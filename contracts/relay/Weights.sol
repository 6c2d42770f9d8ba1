// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

/// @title How much a member's update counts in a sum
/// @notice Its twin is coalition/voting/weights.py. A declaration of 0 asks for the usual weight.
library Weights {
    uint256 private constant USUAL = 48;
    uint256 private constant HEAVIEST = 64;
    uint256 private constant LIGHTEST = USUAL / 4;

    /// @notice The lower median of the declarations that are not 0, or 0 if all are.
    /// @dev Finds it bit by bit, so that no order of declarations costs more than another.
    function median(uint32[] memory declared) internal pure returns (uint32 found) {
        uint256 zeros = _countBelow(declared, 1);
        if (zeros == declared.length) return 0;
        uint256 rank = zeros + (declared.length - zeros - 1) / 2;
        for (uint32 bit = 1 << 31; bit != 0; bit >>= 1) {
            if (_countBelow(declared, found | bit) <= rank) found |= bit;
        }
    }

    function weight(uint256 declared, uint256 middle) internal pure returns (uint8) {
        uint256 share = declared == 0 || middle == 0 ? USUAL : (USUAL * declared) / middle;
        return uint8(share > HEAVIEST ? HEAVIEST : share < LIGHTEST ? LIGHTEST : share);
    }

    function _countBelow(
        uint32[] memory values,
        uint32 limit
    ) private pure returns (uint256 count) {
        for (uint256 i = 0; i < values.length; i++) {
            if (values[i] < limit) count++;
        }
    }
}
