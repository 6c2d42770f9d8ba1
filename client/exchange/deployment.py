"""From a project and its model to a deployed exchange federation."""

import logging

from torch import nn

from covey.client.base.settings import InvalidConfig
from covey.client.chain.transactions import Sender
from covey.client.data.examples import Examples
from covey.client.exchange.contract import ExchangeContract
from covey.client.exchange.fitting import federation_card, federation_circuit
from covey.client.exchange.plan import ProofTerms, slice_terms
from covey.client.exchange.pool import Pool
from covey.client.exchange.terms import EXTRA_BATCHES, Durations, ExchangeTerms, TallyLayout
from covey.client.exchange.used_inputs import strike_out_earlier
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
    card, batches = federation_card(settings, schema.task), settings.rounds + EXTRA_BATCHES
    pool = Pool(examples, schema.centred_encoding(), schema, card.metrics[0], batches)
    strike_out_earlier(pool, project, sender.chain, manifest)
    size = pool.batch_size(settings.test_inputs)
    logger.info("The pool has %d batches of %d test inputs.", len(pool) // size, size)
    setup = project.path(settings.setup)
    if not setup.exists():
        raise InvalidConfig(f"exchange.setup: there is no {setup}; see `covey setup --help`")
    srs = load_srs(setup)
    circuit = federation_circuit(settings, schema, module, size, srs.size)
    serving = settings.serving(circuit.architecture)
    slices, slice_circuit = slice_terms(circuit, srs.tau_g2)
    terms = ExchangeTerms(
        rounds=settings.rounds,
        tallies=TallyLayout.of(card),
        minimum_score=serving.minimum_score,
        share=serving.share,
        probes=settings.probes,
        mismatch_bits=serving.mismatch_bits,
        durations=Durations(**settings.deadlines.model_dump()),
        initial_model_hash=initial_hash,
        slices=slices,
    )
    encoded = manifest.with_terms(ProofTerms.of(circuit, card).model_dump(mode="json")).encode()
    return ExchangeContract.deploy(
        sender, terms, encode_circuit(circuit, srs.tau_g2), encoded, slice_circuit
    ).address
