"""The ways in which a large proof saves time, tried on a small one. None may change its bytes."""

import random
import threading
from types import SimpleNamespace

import numpy as np
import pytest

from covey.prover.bn254 import field, product_sum, threads
from covey.prover.circuit.compile import compile_circuit
from covey.prover.kzg import paired
from covey.prover.network.outputs import NO_SIGNATURE
from covey.prover.proof import memory
from covey.prover.proof.commitments import commit_model
from covey.prover.proof.prover import prove
from covey.prover.proof.verifier import verify
from tests.prover.gadget_networks import transformer, usual_batch, usual_model
from tests.prover.networks import every_layer, random_batch, random_model

POWER = 10


@pytest.mark.parametrize(
    ("architecture", "model_for", "batch_for"),
    [(every_layer(), random_model, random_batch), (transformer(), usual_model, usual_batch)],
    ids=["plain", "gadgets"],
)
def test_moments_pairs_and_threads_give_the_same_proof(
    srs, monkeypatch, architecture, model_for, batch_for
):
    rng = np.random.default_rng(0)
    model = model_for(architecture, rng)
    batch = batch_for(model.architecture, 3, rng)
    circuit = compile_circuit(model.architecture, 3, POWER, NO_SIGNATURE)

    def proved(cores, early_rounds, fewest_shared):
        pinned = random.Random(0)  # for the field alone: Numba draws too, whenever it compiles
        monkeypatch.setattr(field, "os", SimpleNamespace(urandom=pinned.randbytes))
        monkeypatch.setattr(field, "secrets", SimpleNamespace(randbelow=pinned.randrange))
        monkeypatch.setattr(threads, "CORES", cores)
        monkeypatch.setattr(product_sum, "_EARLY_ROUNDS", early_rounds)
        for module in memory, paired:
            monkeypatch.setattr(module, "FEWEST_SHARED", fewest_shared)
        return prove(srs, circuit, commit_model(srs, model, POWER), batch, bytes(32))

    monkeypatch.setattr(threads, "_thread", threading.local())
    monkeypatch.setattr(threads, "_HANDING_OVER", 64)
    slowly = proved(1, {}, 1 << POWER)
    verify(circuit, srs.tau_g2, *slowly)
    try:
        assert proved(3, {64: 3, 512: 4}, 500) == slowly
    finally:
        threads._pool.cache_clear()
