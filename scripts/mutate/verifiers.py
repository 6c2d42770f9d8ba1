"""Mutants of both verifiers and of the masks, each with the test that should notice it.

A mutated verifier still accepts the honest proofs of the prover beside it, unless it is a contract
with a known challenge: the test named for that one sees a forgery accepted.
"""

from scripts.mutate.mutants import Table, Target, never

_PARTS = "parts = statement.circuit, statement.model, statement.batch, statement.outputs"


def _unhashed(part: str) -> dict[str, str]:
    return {_PARTS: _PARTS.replace(f"statement.{part}", 'b""')}


def _known(challenge: str, *after: str) -> dict[str, str]:
    """Prover and verifier both take 5 for the challenge, which they draw after these words."""
    drawn = f"\n    {challenge} = transcript.challenge()"
    return {before + drawn: f"{before}{drawn} * 0 + 5" for before in after}


_PYTHON: Table = {
    "prover/proof/verifier.py": [
        ("any circuit", never("statement.circuit !="), "names_another_circuit"),
        ("any multiplier", never("any(multiplier"), "multiplier_out_of_range"),
        ("one more multiplier", {"multiplier >=": "multiplier >"}, "multiplier_out_of_range"),
        ("first multiplier only", {"in multipliers)": "in multipliers[:1])"}, "multiplier_out"),
        ("any batch length", never("len(statement.batch)"), "value_of_another_length"),
        ("any outputs length", never("len(statement.outputs)"), "value_of_another_length"),
        ("a further proof", never("start != len(proofs)"), "part_missing"),
    ],
    "prover/proof/commitments.py": [
        (
            "a longer model",
            {"len(data) != layout": "len(data) < layout", ".unpack(": ".unpack_from("},
            "value_of_another_length",
        ),
    ],
    "prover/proof/statement.py": [
        ("any context length", never("len(self.context)"), "context_of_another_length"),
    ],
    "prover/proof/transcript.py": [
        ("any scalar", never("any(scalar"), "scalar_with_the_modulus"),
        ("the modulus as a scalar", {"scalar >= R": "scalar > R"}, "modulus_as_any_scalar"),
        ("trailing bytes", never("len(self.messages) !="), "trailing_or_missing"),
        ("missing bytes", never("len(message) !="), "trailing_or_missing"),
        ("context unhashed", {"+ statement.context": ""}, "another_context"),
        ("circuit unhashed", _unhashed("circuit"), "another_architecture"),
        ("model unhashed", _unhashed("model"), "columns_chosen_after"),
        ("batch unhashed", _unhashed("batch"), "columns_chosen_after and batch"),
        ("outputs unhashed", _unhashed("outputs"), "outputs_chosen_after"),
        ("proof unhashed", {"+ self.messages[self._absorbed :]": ""}, "quotient_chosen_after"),
        ("no domain", {"keccak(domains.PROOF_TRANSCRIPT) +": ""}, "each_challenge_hashes"),
    ],
    "prover/proof/opening.py": [
        ("no pairing", never("not pairing_check"), "proof_of_zeros"),
        ("alpha is known", _known("alpha", "strands)])", "read_points(1)"), "of_alpha"),
        ("gamma is known", _known("gamma", "alpha)])", "read_scalars(3)"), "of_gamma"),
        ("z is known", _known("z", "quotient)])", "read_points(1)"), "guess and of_z"),
    ],
    "prover/bn254/curve.py": [
        ("any point", never("(x, y) != INFINITY"), "point_off_the_curve"),
        ("any coordinate", never("max(coordinates)"), "coordinate_with_the_modulus"),
    ],
    "prover/proof/claims.py": [
        (
            "relations weigh the same",
            {"pow(self.lambda_, relation, R)": "1"},
            "cancel_across_layers",
        ),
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
    "contracts/verifier/Inputs.sol": [
        ("one more multiplier", {"multiplier >=": "multiplier >"}, "multiplier_out_of_range"),
        ("first multiplier only", {"number * MULTIPLIER_BYTES;": "0;"}, "multiplier_out_of"),
    ],
    "contracts/verifier/Field.sol": [
        ("any inverse", {" || times(a, result) != 1": ""}, "without_the_inversion"),
        ("any hint", {"times(a, hint) == 1": "hint != 0"}, "no_hint_changes"),
    ],
    "contracts/verifier/Verifier.sol": [
        ("longer values", {"found != expected": "found < expected"}, "trailing_or_missing"),
    ],
    "contracts/verifier/Transcript.sol": [
        ("the modulus as a scalar", {"place))), R)": "place))), add(R, 1))"}, "modulus_as_any"),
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

PYTHON = Target((_PYTHON, _MASKS))
CONTRACT = Target((_CONTRACT,), artifact="Verifier")
