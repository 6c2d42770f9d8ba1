"""One round of a relay, run here by one member as a partner and then as a validator."""

import secrets

import numpy as np

from covey.client.project.model_code import training_step
from covey.client.relay.course import Course
from covey.client.relay.learner import RelayLearner, training_for_sums
from covey.client.relay.updates import UpdateLayout
from covey.client.simulation.costs.gas import relay_gas, sum_gas
from covey.client.simulation.costs.meter import RoundCost, Stopwatch
from covey.client.simulation.costs.trial import Trial
from covey.client.training.weights import dump_weights
from covey.coalition.summing.dealing import deal
from covey.coalition.summing.keys import SECRET_BYTES, SumKey
from covey.coalition.summing.round import Seat, SumRound
from covey.coalition.voting.lots import Lots
from covey.coalition.voting.weights import USUAL_WEIGHT
from covey.prover.constraints.relations import bits_for
from covey.prover.kzg.srs import Srs
from covey.prover.proof.update import update_setup_size


def relay_cost(trial: Trial, members: int) -> RoundCost:
    if trial.project.config.relay.parallel(members):
        return _sum_cost(trial, members)
    rule, current, watch = trial.project.config.relay.rule, dump_weights(trial.module), Stopwatch()
    proposed, timed = _train_and_vote(trial, watch, parallel=False)
    traffic = {"to_peers": (members - 1) * len(proposed), "from_peers": len(current)}
    method = {
        "gas": "estimated for a turn with one proposal, from the receipts of each call",
        "seconds": f"measured here, without waiting: the partner's training scaled from one epoch "
        f"on {timed:,} examples, and one validator's vote",
        "traffic_bytes": "the real file, without TLS: the partner sends it, and the others receive",
    }
    gas, peers = relay_gas(rule, members), members - 1
    return RoundCost("relay", members, peers, trial.examples, gas, watch.seconds, traffic, method)


def _sum_cost(trial: Trial, members: int) -> RoundCost:
    layout, watch = UpdateLayout(trial.module), Stopwatch()
    keys = [SumKey(secrets.token_bytes(SECRET_BYTES)) for _ in range(members)]
    srs = Srs.generate(bits_for(update_setup_size(layout.blocks)))
    round_ = SumRound(
        srs, layout.blocks, bytes(32), [Seat(one.public, USUAL_WEIGHT) for one in keys]
    )
    trained, timed = _train_and_vote(trial, watch, parallel=True)
    update = Course.first(layout).update(trained, USUAL_WEIGHT)
    deal(round_, 0, keys[0], update, bytes(32))  # The first one also loads the kernels.
    with watch.timing("commit"):
        dealing = deal(round_, 0, keys[0], update, bytes(32))
    posted = len(dealing.posted.commitment) + len(dealing.posted.notice)
    # Every member receives as much as it sends, on average.
    each_way = sum(map(len, dealing.parcels)) * (members - 1) // members
    each_way += (round_.needed - 1) * round_.largest_message
    traffic = {
        "to_peers": each_way,
        "from_peers": each_way,
        "to_chain": posted + len(dealing.proof),
    }
    method = {
        "gas": "estimated for a sum without complaints, from the circuit and each call's receipts",
        "seconds": f"measured here, without waiting: training scaled from one epoch on {timed:,} "
        "examples, the update's proof and shares, and one vote; not the checks of others' shares",
        "traffic_bytes": "the real shares, without TLS",
    }
    gas = sum_gas(trial.project.config.relay.rule, members, round_.circuit, posted)
    peers = members - 1
    return RoundCost("relay", members, peers, trial.examples, gas, watch.seconds, traffic, method)


def _train_and_vote(trial: Trial, watch: Stopwatch, parallel: bool) -> tuple[bytes, int]:
    """Time both. Gives the trained weights, and how many examples the training was timed on."""
    config, sample = trial.project.config, trial.sample
    relay, held_out = config.relay, max(2, round(config.relay.held_out * trial.examples))
    rows = max(2, trial.examples - held_out)
    rows = rows if parallel else Lots(rows, relay.lot_size).rows(0).stop
    own = sample.take(slice(rows))
    tests = sample.take(np.arange(min(held_out, relay.test_examples)) % len(sample))
    training = config.training
    if not config.privacy:
        training = training_for_sums(training, trial.module, own) if parallel else training
        training = training.for_rows(rows) if len(own.inputs.shape) == 2 else training
    one_epoch = training.model_copy(update={"epochs": 1})
    one_lot = relay.model_copy(update={"lot_size": len(own)})
    step = training_step(trial.project)
    learner = RelayLearner(trial.module, own, tests, one_epoch, one_lot, step, trial.privacy())
    current = dump_weights(trial.module)
    learner.train(current, 0)  # The first pass also loads much of torch.

    with watch.timing("train", training.epochs * rows / len(own)):
        proposed = learner.train(current, 0) or current
    with watch.timing("vote"):
        learner.vote(relay.rule, current, proposed)
    return proposed, len(own)
