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
        uint32 draw;
        uint32 seal;
        uint32 reveal;
        uint32 collect;
    }

    /// @param rounds The most turns. The relay ends sooner when no member has more to propose.
    /// @param tries The most proposals in one turn.
    struct Terms {
        uint32 rounds;
        uint8 tries;
        bytes32 initialModel;
        Durations durations;
        Rule rule;
    }

    uint256 private constant MAX_COMMITTEE = 64;
    int256 private constant MAX_CRITICAL = 1 << 56;

    error InvalidTerm(string name);
    error ThresholdOutOfRange(uint32 threshold, int256 limit);
    error TooFewValidators(uint256 validators, uint256 needed);

    function check(Terms memory terms) internal pure {
        require(terms.rounds != 0, InvalidTerm("rounds"));
        require(terms.tries != 0, InvalidTerm("tries"));
        Durations memory time = terms.durations;
        require(
            time.open != 0 &&
                time.propose != 0 &&
                time.draw != 0 &&
                time.seal != 0 &&
                time.reveal != 0 &&
                time.collect != 0,
            InvalidTerm("durations")
        );
        _checkRule(terms.rule);
    }

    /// @notice The bar for all but one of so many members, up to the committee's size.
    function barFor(Rule storage rule, uint256 members) internal view returns (Verdict.Bar memory) {
        uint256 validators = members == 0 ? 0 : members - 1;
        if (validators > rule.committee) validators = rule.committee;
        uint256 fewest = _fewestValidators(rule.test, rule.liars);
        require(validators >= fewest, TooFewValidators(validators, fewest));
        uint256 usualLiars = validators == 4 ? 1 : (validators - 1) / 4;
        return
            Verdict.Bar({
                validators: uint8(validators),
                liars: rule.liars < 0 ? uint8(usualLiars) : uint8(rule.liars),
                critical: rule.criticals[validators - fewest],
                lowest: rule.lowest,
                studentised: rule.test == Test.GlobalStudent
            });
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
        uint256 fewest = _fewestValidators(rule.test, rule.liars);
        require(rule.committee >= fewest, TooFewValidators(rule.committee, fewest));
        require(rule.lowest <= 0 && rule.highest > 0, InvalidTerm("range of votes"));
        require(rule.criticals.length == rule.committee - fewest + 1, InvalidTerm("criticals"));
        for (uint256 i = 0; i < rule.criticals.length; i++) {
            int256 critical = rule.criticals[i];
            require(critical >= 0 && critical <= MAX_CRITICAL, InvalidTerm("criticals"));
        }
    }

    /// @dev The fewest voters: the honest must be over two thirds, and a variance needs two.
    function _fewestValidators(Test test, int8 liars) private pure returns (uint256) {
        if (liars > 0) return 3 * uint256(uint8(liars)) + 1;
        return test == Test.GlobalStudent ? 2 : 1;
    }
}
