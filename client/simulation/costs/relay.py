"""One turn of a relay, run here by one member as the partner and then as a validator."""

import numpy as np

from covey.client.project.model_code import training_step
from covey.client.relay.learner import RelayLearner
from covey.client.simulation.costs.gas import relay_gas
from covey.client.simulation.costs.meter import RoundCost, Stopwatch
from covey.client.simulation.costs.trial import Trial
from covey.client.training.weights import dump_weights
from covey.coalition.voting.lots import Lots


def relay_cost(trial: Trial, members: int) -> RoundCost:
    config, sample, watch = trial.project.config, trial.sample, Stopwatch()
    relay, held_out = config.relay, max(2, round(config.relay.held_out * trial.examples))
    lot = Lots(max(2, trial.examples - held_out), relay.lot_size).rows(0).stop
    own = sample.take(slice(lot))
    tests = sample.take(np.arange(min(held_out, relay.test_examples)) % len(sample))
    one_epoch = config.training.model_copy(update={"epochs": 1})
    step = training_step(trial.project)
    learner = RelayLearner(trial.module, own, tests, one_epoch, relay, step, trial.privacy())
    current = dump_weights(trial.module)
    learner.train(current, 0)  # The first pass also loads much of torch.

    timed = learner.lots.rows(0).stop
    with watch.timing("train", config.training.epochs * lot / timed):
        proposed = learner.train(current, 0) or current
    with watch.timing("vote"):
        learner.vote(relay.rule, current, proposed)
    traffic = {"to_peers": (members - 1) * len(proposed), "from_peers": len(proposed)}
    method = {
        "gas": "estimated for a turn with one proposal, from the receipts of each call",
        "seconds": f"measured here, without waiting: the partner's training scaled from one epoch "
        f"on {timed:,} examples, and one validator's vote",
        "traffic_bytes": "the real file, without TLS: the partner sends it, and the others receive",
    }
    gas, peers = relay_gas(relay.rule, members), members - 1
    return RoundCost("relay", members, peers, trial.examples, gas, watch.seconds, traffic, method)
