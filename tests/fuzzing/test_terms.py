"""A protocol's part of the manifest is the organizer's text, and every party compiles it."""

import json
import re
from types import SimpleNamespace

import numpy as np
import pytest

from covey.client import api
from covey.client.exchange.batches import BlindedBatch
from covey.client.exchange.plan import Plan, ProofTerms, slice_terms
from covey.client.exchange.terms import TallyLayout
from covey.client.project.manifest import PublicManifest
from covey.client.relay.closing import ClosingTerms
from covey.client.relay.plan import RelayPlan
from covey.prover.circuit.compile import compile_circuit
from covey.prover.circuit.encoding import encode_circuit
from covey.prover.network.outputs import SignatureRule
from covey.prover.tallies.scorecard import Scorecard
from covey.prover.tallies.task import Metric, Task
from tests.fuzzing.harness import assert_refused, fuzz
from tests.fuzzing.mutations import after, either, of_bytes, of_json
from tests.prover.networks import perceptron
from tests.prover.updates import BLOCKS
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


def test_the_relays_terms(srs):
    closing = ClosingTerms.fitting(perceptron(3, 2, 2), Task("class", 2), srs.size)
    closing = closing.model_copy(update={"sizes": closing.sizes[:1]})
    good = RelayPlan(setup=srs.tau_g2.hex(), setup_size=srs.size, blocks=BLOCKS, closing=closing)
    manifest = PublicManifest(protocol="relay", private_hash="", terms={})
    head, for_sums = manifest.model_dump_json().encode()[:-3], good.sum_circuit_hash()
    contract = SimpleNamespace(
        sums=SimpleNamespace(circuit_hash=lambda: for_sums),
        sites=SimpleNamespace(circuit_hash=good.seal_circuit_hashes().get),
    )

    def read(data):
        contract.manifest = lambda: head + data + b"}"
        RelayPlan.read(contract)

    data = good.model_dump_json().encode()
    fuzz(read, data, of_json, 40)
    assert_refused(read, data.replace(b'"task_size":2', b'"task_size":255'), "outputs")
    assert_refused(read, data.replace(b'"unit":4', b'"unit":0', 1), "limit above zero")


@pytest.mark.parametrize(
    ("task", "labels"),
    [
        (Task("class", 3), [0, 2]),
        (Task("labels", 2), [[0, 1], [1, 1]]),
        (Task("number", 1), [0.5, -1]),
        (Task("survival", 1), [[2.5, 1], [1, 0]]),
    ],
    ids=["class", "labels", "number", "survival"],
)
def test_batches(srs, task, labels):
    """The organizer's file is committed to anew before its hash says anything of its content."""
    card = Scorecard(task, task.metrics[:1])
    circuit = compile_circuit(perceptron(2, 2, task.size), 2, 8, SignatureRule(1), card)
    plan = Plan(None, card, circuit, srs.tau_g2)
    inputs = np.ones((2, *plan.architecture.input.shape), np.uint8)
    blinders = (7,) * circuit.data.column_count(8)
    good = BlindedBatch(inputs, np.array(labels), blinders).encode()

    def read(data):
        BlindedBatch.decode(plan, data).commit(plan, srs, bytes(32))

    def of_a_label(rng, data):
        at = 32 * len(blinders) + 8 * rng.randrange(np.size(labels))
        odd = rng.choice([np.nan, np.inf, -np.inf, -1, -0.0, 0.5, 3, 2**63, 1e308, 5e-324])
        return data[:at] + np.float64(odd).tobytes() + data[at + 8 :]

    fuzz(read, good, either(of_bytes, after(32 * len(blinders), of_bytes), of_a_label), 20)
