// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {Verdict} from "./Verdict.sol";

/// @title What a relay's members agree to at deployment
library RelayTerms {
    enum Test {
        Student,
        Bootstrap,
        Wilcoxon,
        PermutedStudent,
        GlobalStudent,
        LossRatio
    }

    enum Combiner {
        Sum,
        Fisher
    }

    /// @notice Who trains a proposal. `Usual` is one partner until there are enough for all.
    enum Partners {
        Usual,
        One,
        All
    }

    /// @param threshold In billionths.
    /// @param liars The m to withstand; -1 for just under a quarter, and one among four.
    /// @param committee The most validators of a proposal. With more candidates, they are drawn.
    /// @param criticals For each number of validators from the fewest to the most. They take
    /// quantile functions, so they are computed off chain and each member computes them again.
    struct Rule {
        Test test;
        Combiner combiner;
        bool calibrated;
        uint32 threshold;
        int8 liars;
        uint8 committee;
        int64 lowest;
        int64 highest;
        int64[] criticals;
    }

    /// @notice Seconds for each phase.
    struct Durations {
        uint32 open;
        uint32 propose;
        uint32 sum;
        uint32 draw;
        uint32 seal;
        uint32 reveal;
        uint32 collect;
    }

    /// @param rounds The most rounds. The relay ends sooner when no member has more to propose.
    /// @param tries The most proposals in one partner's turn.
    /// @param patience How many rounds of sums in a row may pass no vote before the relay ends.
    /// @param momentum Between sums, in thousandths. Only the members use it.
    struct Terms {
        uint32 rounds;
        uint8 tries;
        Partners partners;
        uint16 patience;
        uint16 momentum;
        bytes32 initialModel;
        Durations durations;
        Rule rule;
    }

    /// @dev Of a sum of two, each could take off its own part and have the other's.
    uint256 internal constant FEWEST_IN_A_SUM = 3;
    uint256 private constant MAX_COMMITTEE = 64;
    int256 private constant MAX_CRITICAL = 1 << 56;

    error InvalidTerm(string name);
    error ThresholdOutOfRange(uint32 threshold, int256 limit);
    error TooManyAway();
    error TooFewValidators(uint256 validators, uint256 needed);

    function check(Terms memory terms) internal pure {
        require(terms.rounds != 0, InvalidTerm("rounds"));
        require(terms.tries != 0, InvalidTerm("tries"));
        require(terms.patience != 0, InvalidTerm("patience"));
        require(terms.momentum < 1000, InvalidTerm("momentum"));
        Durations memory time = terms.durations;
        require(
            time.open != 0 &&
                time.propose != 0 &&
                time.sum != 0 &&
                time.draw != 0 &&
                time.seal != 0 &&
                time.reveal != 0 &&
                time.collect != 0,
            InvalidTerm("durations")
        );
        _checkRule(terms.rule);
    }

    function isParallel(Partners partners, uint256 members) internal pure returns (bool) {
        return partners == Partners.Usual ? members >= FEWEST_IN_A_SUM : partners == Partners.All;
    }

    /// @notice The fewest voters: the honest must be over two thirds, and a variance needs two.
    function fewestValidators(Test test, int8 liars) internal pure returns (uint256) {
        if (liars > 0) return 3 * uint256(uint8(liars)) + 1;
        return test == Test.GlobalStudent ? 2 : 1;
    }

    function _checkRule(Rule memory rule) private pure {
        // Any higher, and a run of ever worse models is accepted (thesis, section 2.5.4).
        int256 limit = rule.test == Test.LossRatio ? Verdict.UNIT : Verdict.UNIT / 2;
        require(
            rule.threshold != 0 && rule.threshold <= uint256(limit),
            ThresholdOutOfRange(rule.threshold, limit)
        );
        require(rule.liars >= -1, InvalidTerm("liars"));
        require(rule.committee <= MAX_COMMITTEE, InvalidTerm("committee"));
        uint256 fewest = fewestValidators(rule.test, rule.liars);
        require(rule.committee >= fewest, TooFewValidators(rule.committee, fewest));
        require(rule.lowest <= 0 && rule.highest > 0, InvalidTerm("range of votes"));
        require(rule.criticals.length == rule.committee - fewest + 1, InvalidTerm("criticals"));
        for (uint256 i = 0; i < rule.criticals.length; i++) {
            int256 critical = rule.criticals[i];
            require(critical >= 0 && critical <= MAX_CRITICAL, InvalidTerm("criticals"));
        }
    }
}
