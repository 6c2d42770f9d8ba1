// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {Table} from "./Packed.sol";

/// @title A binary heap of signed numbers, with the highest on top
/// @dev The caller keeps the size, which stays within the table, so no index overflows.
library Heap {
    function push(Table heap, uint256 size, int256 key) internal pure {
        uint256 place = size;
        unchecked {
            while (place != 0 && int256(heap.get((place - 1) / 2)) < key) {
                heap.set(place, heap.get((place - 1) / 2));
                place = (place - 1) / 2;
            }
        }
        heap.set(place, uint256(key));
    }

    /// @param size How many are left afterwards.
    function pop(Table heap, uint256 size) internal pure returns (int256 top) {
        top = int256(heap.get(0));
        int256 last = int256(heap.get(size));
        uint256 place;
        unchecked {
            for (uint256 child = 1; child < size; child = 2 * place + 1) {
                // The last key is still in the table, just past the end, so both children exist.
                if (int256(heap.get(child + 1)) > int256(heap.get(child))) ++child;
                if (int256(heap.get(child)) <= last) break;
                heap.set(place, heap.get(child));
                place = child;
            }
        }
        heap.set(place, uint256(last));
    }
}
