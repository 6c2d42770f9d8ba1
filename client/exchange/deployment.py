"""From a project and its model to a deployed exchange federation."""

import logging
import math
from itertools import compress

from torch import nn

from covey.client.base.settings import InvalidConfig
from covey.client.chain.transactions import Sender
from covey.client.data.examples import Examples
from covey.client.exchange.contract import ExchangeContract
from covey.client.exchange.plan import ProofTerms
from covey.client.exchange.pool import Pool, batch_size_for
from covey.client.exchange.terms import Durations, ExchangeTerms
from covey.client.importers.torch_module import trace_module
from covey.client.project.folder import Project
from covey.client.project.manifest import Manifest
from covey.prover.circuit.compile import compile_circuit
from covey.prover.circuit.cost import choose_column_power, estimate_gas
from covey.prover.circuit.encoding import encode_circuit
from covey.prover.kzg.srs_file import load_srs
from covey.prover.limits import MAX_TRANSACTION_GAS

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
    traced = trace_module(module, schema.encoding(), schema.shape)
    architecture = traced.architecture
    if architecture.classes != len(schema.classes):
        raise InvalidConfig(
            f"the model tells {architecture.classes} classes apart, "
            f"but the data has {len(schema.classes)}"
        )
    pool = Pool(examples, architecture.input)
    size = batch_size_for(pool, settings)
    logger.info("The pool lasts %d rounds of %d test inputs.", len(pool) // size, size)
    setup = project.path(settings.setup)
    if not setup.exists():
        raise InvalidConfig(f"exchange.setup: there is no {setup}; see `covey setup --help`")
    srs = load_srs(setup)
    frozen = compress(architecture.weight_shapes, traced.frozen_layers(module))
    serving = settings.serving(architecture, frozen)
    rule = serving.signature
    power = choose_column_power(architecture, size, rule, srs.size)
    circuit = compile_circuit(architecture, size, power, rule)
    if (gas := estimate_gas(circuit)) > MAX_TRANSACTION_GAS:
        raise InvalidConfig(
            f"a proof would take {gas:,} gas, and a transaction holds {MAX_TRANSACTION_GAS:,}: "
            "lower exchange.test_inputs, or use a larger set-up"
        )
    terms = ExchangeTerms(
        rounds=settings.rounds,
        batch_size=size,
        input_size=math.prod(architecture.input.shape),
        classes=architecture.classes,
        score_rule=settings.score,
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
