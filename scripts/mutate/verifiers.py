"""The mutants of both verifiers and of the gadgets, each with the test that should notice it.

A mutated verifier still accepts the honest proofs of the prover beside it, unless it is a contract
with a known challenge: the test named for that one sees a forgery accepted.
"""

from collections.abc import Iterator
from pathlib import Path

from scripts.mutate.mutants import Mutant, Target, deleted_checks, edited

# By file: what is lost, the edits, and words from the test's name.
Table = dict[str, list[tuple[str, dict[str, str], str]]]

_TESTS = [f"tests/prover/{folder}" for folder in ("circuit", "layers", "proof", "tallies")]
_OPTIONS = ["-p", "no:pytest-brownie"]
_PARTS = "parts = statement.circuit, statement.model, statement.batch, statement.outputs"


def _never(condition: str) -> dict[str, str]:
    return {f"if {condition}": f"if False and {condition}"}


def _unhashed(part: str) -> dict[str, str]:
    return {_PARTS: _PARTS.replace(f"statement.{part}", 'b""')}


def _known(challenge: str, *after: str) -> dict[str, str]:
    """Prover and verifier both take 5 for the challenge, which they draw after these words."""
    drawn = f"\n    {challenge} = transcript.challenge()"
    return {before + drawn: f"{before}{drawn} * 0 + 5" for before in after}


def _unrequired(name: str) -> dict[str, str]:
    return {f"builder.require({name}": f"(lambda *_: None)({name}"}


_PYTHON: Table = {
    "prover/proof/verifier.py": [
        ("any circuit", _never("statement.circuit !="), "names_another_circuit"),
        ("any multiplier", _never("any(multiplier"), "multiplier_out_of_range"),
        ("one more multiplier", {"multiplier >=": "multiplier >"}, "multiplier_out_of_range"),
        ("first multiplier only", {"in multipliers)": "in multipliers[:1])"}, "multiplier_out"),
        ("any batch length", _never("len(statement.batch)"), "value_of_another_length"),
        ("any outputs length", _never("len(statement.outputs)"), "value_of_another_length"),
        ("a further proof", _never("start != len(proofs)"), "part_missing"),
    ],
    "prover/proof/commitments.py": [
        (
            "a longer model",
            {"len(data) != layout": "len(data) < layout", ".unpack(": ".unpack_from("},
            "value_of_another_length",
        ),
    ],
    "prover/proof/statement.py": [
        ("any context length", _never("len(self.context)"), "context_of_another_length"),
    ],
    "prover/proof/transcript.py": [
        ("any scalar", _never("any(scalar"), "scalar_with_the_modulus"),
        ("the modulus as a scalar", {"scalar >= R": "scalar > R"}, "modulus_as_any_scalar"),
        ("trailing bytes", _never("len(self.messages) !="), "trailing_or_missing"),
        ("missing bytes", _never("len(message) !="), "trailing_or_missing"),
        ("context unhashed", {"+ statement.context": ""}, "another_context"),
        ("circuit unhashed", _unhashed("circuit"), "another_architecture"),
        ("model unhashed", _unhashed("model"), "columns_chosen_after"),
        ("batch unhashed", _unhashed("batch"), "columns_chosen_after and batch"),
        ("outputs unhashed", _unhashed("outputs"), "outputs_chosen_after"),
        ("proof unhashed", {"+ self.messages[self._absorbed :]": ""}, "quotient_chosen_after"),
        ("no domain", {"keccak(domains.PROOF_TRANSCRIPT) +": ""}, "each_challenge_hashes"),
    ],
    "prover/proof/opening.py": [
        ("no pairing", _never("not pairing_check"), "proof_of_zeros"),
        ("alpha is known", _known("alpha", "strands)])", "read_points(1)"), "of_alpha"),
        ("gamma is known", _known("gamma", "alpha)])", "read_scalars(3)"), "of_gamma"),
        ("z is known", _known("z", "quotient)])", "read_points(1)"), "guess and of_z"),
    ],
    "prover/bn254/curve.py": [
        ("any point", _never("(x, y) != INFINITY"), "point_off_the_curve"),
        ("any coordinate", _never("max(coordinates)"), "coordinate_with_the_modulus"),
    ],
    "prover/proof/claims.py": [
        (
            "relations weigh the same",
            {"pow(self.lambda_, relation, R)": "1"},
            "cancel_across_layers",
        ),
    ],
}

_GADGETS: Table = {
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
        ("no table", {"builder.look_up(": "(lambda *_: None)("}, "entry_off_by_one"),
    ],
    "prover/circuit/answers.py": [
        ("any signature", _unrequired('"signature is published"'), "bit_over_a_true"),
        ("any binary class", _unrequired('"class is published"'), "binary_class_over"),
        ("any sign", _unrequired('f"{name} sign"'), "other_sign_for_exactly_zero"),
        ("no separator", {"result.largest + 1": "0"}, "sign_that_is_no_bit"),
        ("a small separator", {"result.largest + 1": "60"}, "sign_that_is_no_bit"),
        ("any leads", {'builder.require( "leads"': '(lambda *_: None)("leads"'}, "class_over"),
        ("any winner", _unrequired('"winner has no lead"'), "under_a_raised_top"),
        ("no winner", _unrequired('"one winner"'), "no_winner"),
    ],
    "prover/circuit/lookups.py": [
        ("any helpers", {"at, (inverse,))": "at, ())"}, "helper_of_a_byte"),
        ("any sorted helpers", {"(cleared, total((right - left)[at]))": "()"}, "false_sorted"),
        ("any sorted copy", {"(total(helper, over=at[-1:]),)": "()"}, "false_tally and sorted"),
    ],
    "prover/constraints/worksheet.py": [
        ("any sum", {"self.builder.require(name,": "(lambda *_: None)(name,"}, "false_tally"),
        ("any slack", {'self.define(f"{name} slack"': "(lambda *_: None)(0"}, "slack"),
    ],
    "prover/circuit/pairs.py": [
        ("any order", {'sheet.define("drops"': "(lambda *_: None)(0"}, "drops"),
        ("any running sum", {"sheet.builder.require(": "(lambda *_: None)("}, "lower"),
    ],
    "prover/circuit/rounding.py": [
        ("any clipping", {"sheet.builder.require(": "(lambda *_: None)("}, "clipped"),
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
        ("any sealed bytes", _never("draft.ranges_data"), "sealed_input"),
    ],
    "prover/circuit/slices.py": [
        ("any inputs", _unrequired('"inputs are'), "runs_other_inputs"),
        ("any carried bits", _unrequired('"bits are carried"'), "not_the_slices_result"),
        ("any carried logits", _unrequired('"logits are carried"'), "not_the_slices_result"),
        ("any copy", {"self._sheet.builder.require(": "(lambda *_: None)("}, "other_logits"),
        ("any sealed labels", {"=scorecard.sealed": "=False"}, "one_proof_of_a_series"),
    ],
}

_MASKS: Table = {
    "prover/proof/prover.py": [
        ("no blinders", {"fresh = [random_scalar()": "fresh = [0"}, "share_no_scalar"),
        (
            "one blinder",
            {"fresh = [random_scalar()": "one = random_scalar(); fresh = [one"},
            "its_own",
        ),
        ("bare pads", {"pad_count), random_scalar())": "pad_count), 0)"}, "blinder_of_its_own"),
    ],
    "prover/circuit/circuit.py": [
        ("no pad before", {"SPARE_PADS_AFTER = 1, 3": "SPARE_PADS_AFTER = 0, 3"}, "full_rank"),
        ("two pads after", {"SPARE_PADS_AFTER = 1, 3": "SPARE_PADS_AFTER = 1, 2"}, "full_rank"),
        (
            "a spare cell less",
            {"return 2 * self.strands": "return 2 * self.strands - 1"},
            "full_rank",
        ),
    ],
}

_CONTRACT: Table = {
    "contracts/verifier/Verifier.sol": [
        ("one more multiplier", {"multiplier >=": "multiplier >"}, "multiplier_out_of_range"),
        ("first multiplier only", {"number * MULTIPLIER_BYTES,": "0,"}, "multiplier_out_of"),
        ("longer values", {"found != expected": "found < expected"}, "trailing_or_missing"),
    ],
    "contracts/verifier/Transcript.sol": [
        ("the modulus as a scalar", {"(cursor), R)": "(cursor), add(R, 1))"}, "modulus_as_any"),
    ],
    "contracts/verifier/Pairings.sol": [
        ("a stale answer", {"mstore(0, 0)": ""}, "without_the_pairing"),
        ("equal weights", {"times(weight, ratio)": "1"}, "errors_cancel"),
    ],
    "contracts/verifier/Opening.sol": [
        (f"{name} is known", {drawn: f"{drawn} * 0 + 5"}, f"guess and of_{name}")
        for name in ("alpha", "gamma", "z")
        for drawn in [f"{name} = transcript.challenge()"]
    ],
}


def _of_tables(project: Path, *tables: Table) -> Iterator[Mutant]:
    for table in tables:
        for file, rows in table.items():
            for name, edits, words in rows:
                yield edited(name, project / file, edits, [*_TESTS, "-k", words])


def _of_contract(project: Path) -> Iterator[Mutant]:
    names = "proof/test_precompiles", "proof/test_malformed", "circuit/test_ranges"
    tests = [project / "tests" / "prover" / f"{name}.py" for name in names]
    yield from deleted_checks(project / "contracts" / "verifier", tests)
    yield from _of_tables(project, _CONTRACT)


PYTHON = Target(_TESTS, _OPTIONS, lambda project: _of_tables(project, _PYTHON, _GADGETS, _MASKS))
CONTRACT = Target(_TESTS, _OPTIONS, _of_contract, artifact="Verifier")
