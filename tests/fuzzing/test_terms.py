"""The exchange's part of the manifest is the organizer's text, and every party compiles it."""

import json
import re
from types import SimpleNamespace

import pytest

from covey.client import api
from covey.client.exchange.plan import Plan, ProofTerms, slice_terms
from covey.client.exchange.terms import TallyLayout
from covey.client.project.manifest import PublicManifest
from covey.prover.circuit.compile import compile_circuit
from covey.prover.circuit.encoding import encode_circuit
from covey.prover.network.outputs import SignatureRule
from covey.prover.tallies.scorecard import Scorecard
from covey.prover.tallies.task import Metric, Task
from tests.fuzzing.harness import assert_refused, fuzz
from tests.fuzzing.mutations import of_json
from tests.stored.files import VERSION_1


@pytest.fixture(scope="module")
def compiled():
    architecture = api.Proof.load(VERSION_1 / "data.proof").model.architecture
    card = Scorecard(Task("class", architecture.classes), (Metric.BALANCED_ACCURACY,))
    return compile_circuit(architecture, 32, 10, SignatureRule(4, frozen=(1,)), card)


@pytest.fixture(scope="module")
def good(compiled):
    return ProofTerms.of(compiled, compiled.scorecard)


@pytest.fixture(scope="module")
def read(compiled):
    """Reads a plan from a contract that was deployed for the good terms."""
    manifest = PublicManifest(protocol="exchange", private_hash="", terms={})
    head = manifest.model_dump_json().encode().removesuffix(b"{}}")
    slices, _ = slice_terms(compiled, bytes(128))
    terms = SimpleNamespace(tallies=TallyLayout.of(compiled.scorecard), probes=4, slices=slices)
    circuit = encode_circuit(compiled, bytes(128))
    return lambda data: Plan.read(
        SimpleNamespace(
            manifest=lambda: head + data + b"}", terms=lambda: terms, circuit=lambda: circuit
        )
    )


def test_the_terms(good, read):
    fuzz(read, good.model_dump_json().encode(), of_json, 200)


def test_the_architecture(good, read):
    def of_architecture(rng, data):
        terms = json.loads(data)
        terms["architecture"] = json.loads(of_json(rng, json.dumps(terms["architecture"])))
        return json.dumps(terms).encode()

    fuzz(read, good.model_dump_json().encode(), of_architecture, 300)


@pytest.mark.parametrize("key", ["layers", "sources", "table"])
def test_an_architecture_with_a_great_many_faults(good, read, key):
    start = f'"{key}":['
    data = good.model_dump_json().replace(start, start + "{}," * 300_000, 1)
    assert_refused(read, data.encode(), "architecture")


@pytest.mark.parametrize("addition", ['"unknown":1', '"output_step":NaN', '"output_step":"inf"'])
def test_a_layer_with_what_covey_never_writes(good, read, addition):
    data = re.sub('"output_step":[^,}]+', rf"\g<0>,{addition}", good.model_dump_json())
    assert_refused(read, data.encode(), "architecture: ")
