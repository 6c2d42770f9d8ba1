"""From a project and its model to a deployed exchange federation."""

import logging
import math

from torch import nn

from covey.client.base.settings import InvalidConfig
from covey.client.chain.transactions import Sender
from covey.client.data.examples import Examples
from covey.client.exchange.contract import ExchangeContract
from covey.client.exchange.fitting import federation_circuit
from covey.client.exchange.plan import ProofTerms
from covey.client.exchange.pool import Pool, batch_size_for
from covey.client.exchange.terms import Durations, ExchangeTerms
from covey.client.project.folder import Project
from covey.client.project.manifest import Manifest
from covey.prover.circuit.encoding import encode_circuit
from covey.prover.kzg.srs_file import load_srs

logger = logging.getLogger(__name__)


def deploy(
    project: Project,
    sender: Sender,
    manifest: Manifest,
    initial_hash: bytes,
    module: nn.Module,
    examples: Examples,
) -> str:
    settings, schema = project.config.exchange, manifest.data
    pool = Pool(examples, schema.encoding())
    size = batch_size_for(pool, settings)
    logger.info("The pool lasts %d rounds of %d test inputs.", len(pool) // size, size)
    setup = project.path(settings.setup)
    if not setup.exists():
        raise InvalidConfig(f"exchange.setup: there is no {setup}; see `covey setup --help`")
    srs = load_srs(setup)
    circuit = federation_circuit(settings, schema, module, size, srs.size)
    architecture, rule, power = circuit.architecture, circuit.signature_rule, circuit.column_power
    serving = settings.serving(architecture, rule.frozen)
    terms = ExchangeTerms(
        rounds=settings.rounds,
        batch_size=size,
        input_size=math.prod(architecture.input.shape),
        classes=architecture.classes,
        score_rule="count" if settings.score == "accuracy" else "balanced",
        minimum_score=serving.minimum_score,
        share=serving.share,
        probes=rule.probe_count(size),
        mismatch_bits=serving.mismatch_bits,
        durations=Durations(**settings.deadlines.model_dump()),
        initial_model_hash=initial_hash,
    )
    proof = ProofTerms(
        architecture=architecture,
        column_power=power,
        signature_min_inputs=rule.min_inputs,
        frozen=rule.frozen,
    )
    encoded = manifest.with_terms(proof.model_dump(mode="json")).encode()
    return ExchangeContract.deploy(
        sender, terms, encode_circuit(circuit, srs.tau_g2), encoded
    ).address
