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
from covey.client.project.exchange_settings import ExchangeSettings
from covey.client.project.folder import Project
from covey.client.project.manifest import Manifest
from covey.coalition.score import MILLION
from covey.prover.circuit.cost import choose_column_power, estimate_gas
from covey.prover.circuit.encoding import encode_circuit
from covey.prover.kzg.srs_file import load_srs
from covey.prover.limits import MAX_TRANSACTION_GAS

logger = logging.getLogger(__name__)


def deploy(
    project: Project, sender: Sender, manifest: Manifest, module: nn.Module, examples: Examples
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
    rule = settings.serving(architecture, frozen).signature
    power = choose_column_power(architecture, size, rule, srs.size)
    proof = ProofTerms(architecture=architecture, rule=rule, batch_size=size, column_power=power)
    circuit = proof.circuit()
    if (gas := estimate_gas(circuit)) > MAX_TRANSACTION_GAS:
        raise InvalidConfig(
            f"a proof would take {gas:,} gas, and a transaction holds {MAX_TRANSACTION_GAS:,}: "
            "lower exchange.test_inputs, or use a larger set-up"
        )
    return ExchangeContract.deploy(
        sender,
        _terms(settings, proof, manifest),
        encode_circuit(circuit, srs.tau_g2),
        manifest.with_terms(proof.model_dump(mode="json")).encode(),
    ).address


def _terms(settings: ExchangeSettings, proof: ProofTerms, manifest: Manifest) -> ExchangeTerms:
    classes = proof.architecture.classes
    return ExchangeTerms(
        rounds=settings.rounds,
        batch_size=proof.batch_size,
        input_size=math.prod(proof.architecture.input.shape),
        classes=classes,
        score_rule=settings.score,
        minimum_score=round(MILLION * settings.minimum_score),
        share=round(MILLION * settings.share),
        probes=proof.rule.probe_count(proof.batch_size),
        mismatch_bits=settings.mismatch_bits,
        durations=Durations(**settings.deadlines.model_dump()),
        initial_model_hash=bytes.fromhex(manifest.initial_weights),
    )
