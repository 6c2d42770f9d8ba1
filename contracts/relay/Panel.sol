// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.30;

import {RelayTerms} from "./RelayTerms.sol";
import {Verdict} from "./Verdict.sol";

/// @title How many validators judge a round's proposals, and how many liars they withstand
abstract contract Panel {
    /// @notice These parts of a `RelayTerms.Rule`.
    struct Shape {
        RelayTerms.Test test;
        int8 liars;
        uint8 committee;
    }

    /// @notice Reverts if so many members would be too few even if all of them voted.
    function requireMembers(Shape calldata rule, uint256 members, bool parallel) external pure {
        uint256 needed = RelayTerms.fewestValidators(rule.test, rule.liars);
        if (parallel && needed < RelayTerms.FEWEST_IN_A_SUM) needed = RelayTerms.FEWEST_IN_A_SUM;
        uint256 validators = parallel || members == 0 ? members : members - 1;
        require(validators >= needed, RelayTerms.TooFewValidators(validators, needed));
    }

    /// @notice The panel for so many members who may vote, of whom `present` are not away. Those
    /// away are left out only as far as it still withstands as many liars, and beyond that are
    /// missing votes. It reverts if no proposal could pass, or if under two thirds would judge.
    /// @return validators 0 if too few may vote, so that proposals pass unjudged.
    /// @return liars How many of them may lie.
    /// @return place That of the panel's critical value among the rule's.
    function panel(
        Shape calldata rule,
        uint256 candidates,
        uint256 present
    ) external pure returns (uint8 validators, uint8 liars, uint256 place) {
        (validators, liars, place) = _panelOf(rule, candidates);
        if (present == candidates) return (validators, liars, place);
        uint256 needed = RelayTerms.fewestValidators(rule.test, rule.liars);
        if (rule.liars < 0 && liars != 0) needed = liars == 1 ? 4 : 4 * uint256(liars) + 1;
        require(
            Verdict.hasQuorum(present, candidates) && present + liars >= needed,
            RelayTerms.TooManyAway()
        );
        return _panelOf(rule, present > needed ? present : needed);
    }

    /// @dev Too few candidates give no panel, unless the rule names its liars: then it reverts.
    function _panelOf(
        Shape calldata rule,
        uint256 candidates
    ) private pure returns (uint8 validators, uint8 liars, uint256 place) {
        validators = candidates > rule.committee ? rule.committee : uint8(candidates);
        uint256 fewest = RelayTerms.fewestValidators(rule.test, rule.liars);
        if (validators < fewest && rule.liars <= 0) return (0, 0, 0);
        require(validators >= fewest, RelayTerms.TooFewValidators(validators, fewest));
        uint8 usualLiars = validators == 4 ? 1 : (validators - 1) / 4;
        return (validators, rule.liars < 0 ? usualLiars : uint8(rule.liars), validators - fewest);
    }
}
