"""One party's round of the exchange, run here with its own model in the place of each peer's."""

import logging
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.client.exchange.batches import file_size
from covey.client.exchange.fitting import federation_card, federation_circuit
from covey.client.exchange.pool import Pool
from covey.client.exchange.terms import EXTRA_BATCHES
from covey.client.exchange.warm_up import compile_kernels
from covey.client.federation.architecture import as_committed
from covey.client.project.exchange_settings import USUAL_BATCH
from covey.client.project.model_code import training_step
from covey.client.simulation.costs.gas import exchange_gas
from covey.client.simulation.costs.meter import RoundCost, Stopwatch
from covey.client.simulation.costs.trial import Trial
from covey.client.training.learner import Learner, Received
from covey.coalition.score import MILLION
from covey.coalition.serving import Quota, select_neurons
from covey.coalition.transfer import neurons, oblivious
from covey.coalition.transfer.pieces import cut_neurons
from covey.prover.circuit.circuit import Circuit
from covey.prover.circuit.fitting import tallies_cost
from covey.prover.constraints.builder import Bytes
from covey.prover.constraints.relations import bits_for
from covey.prover.kzg.srs import Srs
from covey.prover.kzg.srs_file import load_srs
from covey.prover.layers.input import Input
from covey.prover.proof.commitments import ModelOpening, commit_model
from covey.prover.proof.data import commit_data
from covey.prover.proof.slices import prove_series
from covey.prover.tallies.probes import draw_probes

_CONTEXT = bytes(32)

logger = logging.getLogger(__name__)


def exchange_cost(trial: Trial, parties: int) -> tuple[Circuit, RoundCost]:
    """The circuit that `covey deploy` would fix, and what a round costs."""
    project, config, watch = trial.project, trial.project.config, Stopwatch()
    one_epoch = config.training.model_copy(update={"epochs": 1})
    encoding, step = trial.schema.centred_encoding(), training_step(project)
    learner = Learner(
        trial.module, encoding, trial.sample, one_epoch, config.merge, step, trial.privacy()
    )
    batch, labels = _batch(trial, learner.architecture.input)
    setup = project.path(config.exchange.setup)
    srs = load_srs(setup) if setup.is_file() else None
    srs_size = srs.size if srs else None
    circuit = federation_circuit(config.exchange, trial.schema, trial.module, len(batch), srs_size)
    architecture, rule = circuit.architecture, circuit.signature_rule
    card = federation_card(config.exchange, task := trial.schema.task)
    if srs is None:
        power = bits_for(tallies_cost(circuit).setup_size)
        logger.info("Drawing a set-up of power %d to try with.", power)
        srs = Srs.generate(power)
    compile_kernels(srs, logger.debug)
    learner.train()  # The first pass also loads much of torch.

    with watch.timing("train", config.training.epochs * trial.examples / len(trial.sample)):
        learner.train()
    with watch.timing("commit"):
        opening = commit_model(srs, as_committed(learner.quantise()), circuit.column_power)
    with watch.timing("prove"):
        probes = draw_probes(_CONTEXT, architecture.input, rule.probes)
        data = commit_data(
            srs, task, batch, labels, circuit.column_power, probes, shard_size=circuit.slice_size
        )
        series = prove_series(srs, circuit, opening, data, _CONTEXT)
    statement = series.statement
    signature = circuit.signature(statement.outputs)
    serving = config.exchange.serving(architecture, rule.frozen)
    quotas = serving.quotas(signature, ~signature, MILLION)
    peers = math.ceil(parties / config.exchange.graph.limits(parties).coalitions) - 1
    rows, exchanged = _transfer(srs, opening, quotas, peers, watch) if quotas and peers else ({}, 0)
    commitment = opening.commitment
    received = Received(
        card.decode(statement.outputs), commitment.multipliers, commitment.scales, rows
    )
    with watch.timing("merge"):
        learner.merge(task, batch, labels, [received] * peers if rows else [])

    published = len(statement.model) + len(statement.outputs)
    with_each = len(statement.model) + len(statement.batch) + len(series.carry)
    traffic = {
        "to_peers": exchanged,
        "from_peers": exchanged,
        "from_organizer": file_size(circuit, task),
        "to_chain": published + sum(with_each + len(proof) for proof in series.proofs),
        "from_chain": len(statement.batch) + parties * published,
    }
    method = {
        "gas": "estimated from the circuit and from the receipts of each call",
        "seconds": f"measured here, without waiting: training scaled from one epoch on "
        f"{len(trial.sample):,} examples, and the transfer from one peer",
        "traffic_bytes": "the sizes of the real messages, each once, without TLS and JSON-RPC",
    }
    gas = exchange_gas(circuit, parties)
    return circuit, RoundCost(
        "exchange", parties, peers, trial.examples, gas, watch.seconds, traffic, method
    )


def _batch(trial: Trial, encoding: Input) -> tuple[Bytes, NDArray[Any]]:
    """A batch of the size that `covey deploy` would fix, from the pool or else the party's data."""
    settings = trial.project.config.exchange
    if trial.pool and not settings.test_inputs:
        metric, batches = settings.metric(trial.schema.task), settings.rounds + EXTRA_BATCHES
        size = Pool(trial.pool, encoding, trial.schema, metric, batches).batch_size(None)
    else:
        size = settings.test_inputs or USUAL_BATCH
    source = trial.pool or trial.sample
    drawn = source.take(np.resize(np.random.default_rng(0).permutation(len(source)), size))
    return encoding.encode(drawn.x), drawn.y


def _transfer(
    srs: Srs, opening: ModelOpening, quotas: list[Quota], peers: int, watch: Stopwatch
) -> tuple[dict[int, Bytes], int]:
    """The neurons received, and the bytes that pass each way between a party and all its peers."""
    cut = cut_neurons(opening.model.architecture, opening.column_power)
    terms = neurons.TransferTerms(_CONTEXT, _CONTEXT, quotas)
    with watch.timing("transfer"):
        offer = neurons.make_offer(srs, cut, _CONTEXT, opening)
    with watch.timing("transfer", peers):
        choice = oblivious.Choice.of(select_neurons(quotas).asked)
        request = oblivious.make_request(terms.session, choice)
        answer = neurons.send_neurons(offer, terms, oblivious.random_secret(), request)
        rows = neurons.receive_neurons(srs, cut, terms, opening.commitment, choice, answer)
    return rows, peers * (len(_CONTEXT) + len(request) + len(answer))
