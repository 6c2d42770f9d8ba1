"""A mutant for each place that adds a relation to a circuit, and the test that should notice."""

from scripts.mutate.mutants import Table, Target, never


def _uncalled(call: str) -> dict[str, str]:
    """`call` is the start of a call, with enough of its arguments to tell it from others."""
    function, _, arguments = call.partition("(")
    return {call: f"{function} and (lambda *_: None)({arguments}"}


def _unrequired(arguments: str) -> dict[str, str]:
    return _uncalled(f"builder.require({arguments}")


_RELATIONS: Table = {
    "prover/layers/rescale.py": [
        ("no rescaling", _unrequired('"rescale"'), "rounding_the_other_way"),
        (
            "no separator",
            {
                "(output[cell], Scalar(pow(_SEPARATOR, -1, R) - 255)),": "",
                "UNIT * _SEPARATOR *": "UNIT *",
            },
            "excess_beside",
        ),
        ("a wider remainder", {"_remainder, UNIT - 1": "_remainder, UNIT"}, "whole_unit_left"),
    ],
    "prover/layers/max_pool.py": [
        ("any gaps", _unrequired('"gaps"'), "wrapped_gap"),
        ("any choice", _unrequired('"chosen has no gap"'), "above_the_maximum"),
        ("no choice", _unrequired('"one chosen"'), "no_tap_chosen"),
    ],
    "prover/layers/lookup.py": [
        ("no table", _uncalled("builder.look_up("), "entry_off_by_one"),
    ],
    "prover/circuit/answers.py": [
        ("any numbering", _uncalled("constrain_ramp(builder,"), "numbering_of_the_classes"),
        ("any signature", _unrequired('"signature is published"'), "bit_over_a_true"),
        ("any binary class", _unrequired('"class is published"'), "binary_class_over"),
        ("any sign", _unrequired('f"{name} sign"'), "other_sign_for_exactly_zero"),
        ("no separator", {"result.largest + 1": "0"}, "sign_that_is_no_bit"),
        ("a small separator", {"result.largest + 1": "60"}, "sign_that_is_no_bit"),
        ("any leads", _unrequired(' "leads"'), "class_over"),
        ("any winner", _unrequired('"winner has no lead"'), "under_a_raised_top"),
        ("no winner", _unrequired('"one winner"'), "no_winner"),
    ],
    "prover/circuit/lookups.py": [
        ("any helpers", {"at, (inverse,))": "at, ())"}, "helper_of_a_byte"),
        ("any sorted helpers", {"(cleared, total((right - left)[at]))": "()"}, "false_sorted"),
        ("any sorted copy", {"(total(helper, over=at[-1:]),)": "()"}, "false_tally and sorted"),
    ],
    "prover/constraints/worksheet.py": [
        ("any stacked sum", _unrequired(' f"{name} {number}"'), "false_tally and keys"),
        ("any sum", _unrequired("name,"), "false_tally"),
        ("any slack", _uncalled('self.define(f"{name} slack"'), "slack"),
    ],
    "prover/circuit/pairs.py": [
        ("any order", _uncalled('sheet.define("drops"'), "drops"),
        ("any running sum", _unrequired(""), "lower"),
    ],
    "prover/circuit/rounding.py": [
        ("any clipping", _unrequired(""), "clipped"),
    ],
    "prover/circuit/data.py": [
        ("any classes", _unrequired('"one class"'), "false_tally and class"),
        ("any bits", _unrequired('f"{tensor.name} are bits"'), "false_tally and bits"),
    ],
    "prover/circuit/compile.py": [
        (
            "no sum of helpers",
            {
                "lookup_relations(lookup))": "(found := lookup_relations(lookup)[0], found))",
                "tuple(table_sums)": "()",
            },
            "keeps_the_sum",
        ),
        ("any sealed bytes", never("draft.ranges_data"), "sealed_input"),
    ],
    "prover/circuit/slices.py": [
        ("any inputs", _unrequired('"inputs are'), "runs_other_inputs"),
        ("any carried bits", _unrequired('"bits are carried"'), "not_the_slices_result"),
        ("any carried logits", _unrequired('"logits are carried"'), "not_the_slices_result"),
        ("any copy", _uncalled("self._sheet.builder.require("), "other_logits"),
        ("any sealed labels", {"=scorecard.sealed": "=False"}, "one_proof_of_a_series"),
    ],
    "prover/circuit/metrics.py": [
        ("any tally", _unrequired('f"{metric} {name} published"'), "other_numbers_than"),
        ("any logits", _unrequired('"logits"'), "false_tally and logits"),
    ],
    "prover/circuit/network.py": [
        ("any input", _unrequired('"input"'), "other_tokens_than"),
    ],
    "prover/circuit/update.py": [
        ("any squares", _unrequired('"squares"'), "understated_square"),
        ("any lengths", _unrequired('f"{group.name} lengths"'), "column_past_its_bound"),
        ("any packing", _unrequired("name,"), "packed_update_other"),
    ],
    "prover/constraints/calculation.py": [
        ("a ramp starts anywhere", _unrequired('f"{name} starts"'), "starts_later"),
        ("a ramp rises anyhow", _unrequired('f"{name} rises"'), "numbering_of_the_tokens"),
        ("any ramp", _uncalled("constrain_ramp(self.builder,"), "numbering_of_the_tokens"),
        ("any sum", _unrequired("name, at, *terms, total((-1 * value)"), "inner_number and norm"),
        ("any entry", _uncalled("self.builder.look_up("), "inner_number and slope"),
        ("any marks", _unrequired('f"one {name}"'), "marking_no_best_key"),
        ("any larger root", _uncalled('self.define(f"{name} slack"'), "root_that_is_rounded"),
        ("any excess", _unrequired('f"{name} excess only'), "masked_key"),
        (
            "any quotient",
            _unrequired("name, at, *terms, total(rest[at])"),
            "output_that_is_off and dense",
        ),
        ("any slack", _unrequired("name, at, *most,"), "remainder_as_large"),
        (
            "no separator",
            {
                ", (result, Scalar(pow(_SEPARATOR, -1, R) - top))": "",
                "times(_SEPARATOR * ": "times(",
            },
            "excess_beside and test_gadgets",
        ),
    ],
    "prover/layers/attention.py": [
        ("any best score", _unrequired('"best has no gap"'), "above_the_best_score"),
    ],
    "prover/layers/concatenate.py": [
        ("any source", _unrequired(""), "output_that_is_off and concatenate"),
    ],
    "prover/layers/embedding.py": [
        ("any mark", _unrequired(""), "embedding_of_other_tokens"),
    ],
    "prover/layers/gadget.py": [
        ("any order of groups", _unrequired('"output"'), "output_that_is_off and grouped"),
    ],
    "prover/layers/reshape.py": [
        ("any bytes", _unrequired(""), "changes_a_byte"),
    ],
    "prover/layers/selection.py": [
        ("any copy", _unrequired(""), "high_byte_in_a_selection"),
    ],
    "prover/layers/intake.py": [
        (f"no {name}", _unrequired(f'"{name}"'), "relation_of_an_intake and False")
        for name in (
            "number",
            "gain",
            "line",
            "low",
            "high",
            "under only at low",
            "over only at high",
        )
    ],
}

RELATIONS = Target((_RELATIONS,))
