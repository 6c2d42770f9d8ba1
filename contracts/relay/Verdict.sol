// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

/// @title The verdict on a proposal, in fixed point
/// @notice Its twin is coalition/voting/verdict.py. Votes are higher for better.
library Verdict {
    /// @notice What the votes of a given number of validators must clear.
    struct Bar {
        uint8 validators;
        uint8 liars;
        int64 critical;
        int64 lowest;
        bool studentised;
    }

    int256 internal constant UNIT = 1e9;

    /// @dev With at most 64 votes of 64 bits, no product below reaches 2^255 unless the critical
    /// value is over 2^56, which the terms refuse.
    function accepts(Bar memory bar, int64[] memory votes) internal pure returns (bool) {
        if (!hasQuorum(votes.length, bar.validators)) return false;
        int256[] memory ranked = _rank(bar, votes);
        int256 kept = 0;
        int256 total = 0;
        int256 squares = 0;
        for (uint256 i = bar.liars; i < bar.validators - bar.liars; i++) {
            kept++;
            total += ranked[i];
            squares += ranked[i] * ranked[i];
        }
        int256 critical = bar.critical;
        if (!bar.studentised) return total > critical;
        // t > critical, squared and cleared of fractions.
        int256 spread = kept * squares - total * total;
        if (total <= 0 || spread == 0) return false;
        return total * total * (kept - 1) * UNIT * UNIT > critical * critical * spread;
    }

    /// @notice Whether at least two thirds are present.
    function hasQuorum(uint256 present, uint256 expected) internal pure returns (bool) {
        return 3 * present >= 2 * expected;
    }

    /// @dev The votes in rising order, with each missing one counted as the lowest.
    function _rank(
        Bar memory bar,
        int64[] memory votes
    ) private pure returns (int256[] memory ranked) {
        ranked = new int256[](bar.validators);
        for (uint256 i = 0; i < ranked.length; i++) {
            int256 vote = i < votes.length ? votes[i] : bar.lowest;
            uint256 place = i;
            for (; place > 0 && ranked[place - 1] > vote; place--) {
                ranked[place] = ranked[place - 1];
            }
            ranked[place] = vote;
        }
    }
}
