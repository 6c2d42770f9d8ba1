from dataclasses import replace

import numpy as np
import pytest

from covey.client.data.examples import Examples
from covey.client.simulation.party import tallies_of
from covey.client.training.learner import Learner, Received
from covey.client.training.networks import build_network
from covey.client.training.settings import TrainingSettings
from covey.coalition.merge.settings import MergeSettings
from covey.prover.network.encoding import encoding_for_range
from covey.prover.network.weights import neuron_bytes
from covey.prover.tallies.task import Task

SHAPE = (1, 8, 8)
TRAINING = TrainingSettings(batch_size=16, learning_rate=0.01)
ENCODING = encoding_for_range(SHAPE, -4, 4)


def examples(seed):
    y = np.arange(120) % 3
    centres = np.random.default_rng(0).normal(size=(3, *SHAPE))
    x = centres[y] + np.random.default_rng(seed).normal(size=(120, *SHAPE))
    return Examples(x.astype(np.float32), y)


TASK = Task("class", 3)
TEST = examples(9)
BATCH = ENCODING.encode(TEST.x)


def learner(seed, network="mlp", privacy=None):
    module = build_network(network, SHAPE, 3, seed=0)
    return Learner(module, ENCODING, examples(seed), TRAINING, MergeSettings(), privacy=privacy)


def from_peer(network="mlp"):
    peer = learner(2, network)
    peer.train()
    model = peer.quantise()
    rows = [row for layer in model.parameters.values() for row in neuron_bytes(layer)]
    chosen = dict(list(enumerate(rows))[::2])
    tallies = tallies_of(TASK, model, peer.architecture.input.encode(TEST.x), TEST.y)
    return Received(tallies, model.multipliers, model.scales, chosen)


@pytest.mark.parametrize("network", ["mlp", "resnet"])
def test_a_restart_after_any_step_changes_nothing(network):
    peer, steady, snapshot = from_peer(network), learner(1, network), learner(1, network).snapshot()
    for step in [Learner.train, lambda one: one.merge(TASK, BATCH, TEST.y, [peer])] * 3:
        step(steady)
        restarted = learner(1, network)
        restarted.restore(snapshot)
        step(restarted)
        assert snapshot != restarted.snapshot() == steady.snapshot()
        snapshot = restarted.snapshot()


def test_only_the_received_neurons_change():
    own = learner(1)
    own.train()
    before = own.float_model()
    own.merge(TASK, BATCH, TEST.y, [from_peer()])
    pairs = zip(before.neurons, own.float_model().neurons, strict=True)
    changed = np.concatenate([np.abs(old - new).max(axis=1) > 1e-6 for old, new in pairs])
    assert changed.tolist() == [number % 2 == 0 for number in range(len(changed))]


@pytest.mark.parametrize("factor", [1e-300, 1.2, 2.9, 1e3, 1e25, 1e300])
def test_a_lie_about_the_scale_reaches_no_weight(factor):
    own, peer = learner(1), from_peer()
    own.train()
    before = own.snapshot()
    scales = tuple(value * factor ** (place % 2) for place, value in enumerate(peer.scales))
    own.merge(TASK, BATCH, TEST.y, [replace(peer, scales=scales)])
    lied_to = own.snapshot()
    own.restore(before)
    own.merge(TASK, BATCH, TEST.y, [peer])
    assert before != own.snapshot() == lied_to


def test_under_a_privacy_budget_the_scales_say_nothing_of_the_examples():
    from covey.client.training.privacy import PrivateTraining
    from covey.client.training.privacy_settings import PrivacySettings

    privacy = PrivateTraining(PrivacySettings(epsilon=1, delta=1e-4), planned_epochs=2)
    public, private = learner(1), learner(1, privacy=privacy)
    before = [one.quantise().scales for one in (public, private)]
    public.examples = private.examples = Examples(TEST.x / 100, TEST.y)
    assert public.quantise().scales != before[0]
    assert private.quantise().scales == before[1]


@pytest.mark.parametrize(
    ("frozen", "layers"),
    [
        (("stem.",), (True, False, False, False)),
        (("stem.1.", "second.1."), (False, False, False, False)),
        (("first.0.", "head.bias"), (False, True, False, False)),
    ],
)
def test_frozen_tensors_stay_bit_for_bit(frozen, layers):
    module = build_network("resnet", SHAPE, 3, seed=0)
    for name, parameter in module.named_parameters():
        parameter.requires_grad_(not name.startswith(frozen))
    before = {name: tensor.clone() for name, tensor in module.state_dict().items()}
    own, peer = (
        Learner(module, ENCODING, examples(1), TRAINING, MergeSettings()),
        from_peer("resnet"),
    )
    for _ in range(3):
        own.train()
        assert any(own.merge(TASK, BATCH, TEST.y, [peer]).weights)
    same = {name for name, tensor in module.state_dict().items() if tensor.equal(before[name])}
    assert same == {name for name in before if name.startswith(frozen)}
    assert own.frozen_layers == layers
