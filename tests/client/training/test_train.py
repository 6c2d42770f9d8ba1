import copy

import numpy as np
import pytest
import safetensors.torch
import torch
from torch import nn

from covey.client.data.examples import Examples
from covey.client.training.divergence import train_or_undo
from covey.client.training.evaluate import accuracy, example_losses, predict
from covey.client.training.loss import TrainingError
from covey.client.training.networks import build_network
from covey.client.training.settings import TrainingSettings
from covey.client.training.train import seeded, train
from covey.client.training.weights import InvalidWeights, dump_weights, load_weights
from covey.prover.tallies.task import TaskKind


def blobs(count=400, rare=0.5, apart=3.0):
    y = (np.arange(count) < rare * count).astype(np.int64)
    x = np.random.default_rng(0).normal(size=(count, 4)) + apart * (y[:, None] - 0.5)
    return Examples(x.astype(np.float32), y)


def linear(outputs, *ending):
    with seeded(0):
        return nn.Sequential(nn.Linear(4, outputs), *ending)


@pytest.mark.parametrize("momentum", [0, 0.9])
def test_the_update_is_torchs_own(momentum):
    examples, module = blobs(50), linear(2)
    reference = copy.deepcopy(module)
    train(module, examples, TrainingSettings(epochs=3, momentum=momentum, weight_decay=0.1))
    optimiser = torch.optim.SGD(
        reference.parameters(), lr=0.05, momentum=momentum, weight_decay=0.1
    )
    for _ in range(3):
        optimiser.zero_grad()
        outputs = reference(torch.from_numpy(examples.x))
        nn.functional.cross_entropy(outputs, torch.from_numpy(examples.y)).backward()
        optimiser.step()
    torch.testing.assert_close(module.state_dict(), reference.state_dict())


@pytest.mark.parametrize(
    ("outputs", "ending"),
    [(2, [nn.Softmax(1)]), (2, [nn.LogSoftmax(1)]), (1, [nn.Sigmoid(), nn.Flatten(0)])],
)
def test_a_final_probability_changes_no_loss(outputs, ending):
    examples, plain, ended = blobs(), linear(outputs), linear(outputs, *ending)
    np.testing.assert_allclose(
        example_losses(ended, examples), example_losses(plain, examples), atol=1e-5
    )
    train(ended, examples, TrainingSettings())
    assert accuracy(ended, examples) > 0.98


def test_balancing_finds_the_rare_class():
    examples, recall = blobs(2000, rare=0.05, apart=0.7), {}
    for balance in (True, False):
        module = linear(2)
        train(module, examples, TrainingSettings(learning_rate=0.01, balance_classes=balance))
        recall[balance] = predict(module, examples.x[examples.y == 1]).mean()
    assert recall[True] > 0.6 > 0.3 > recall[False]


def test_training_repeats_and_leaves_torchs_random_state_alone():
    first, second, state = linear(2), linear(2), torch.get_rng_state()
    for module in (first, second):
        train(module, blobs(), TrainingSettings())
    assert dump_weights(first) == dump_weights(second) != dump_weights(linear(2))
    assert torch.equal(state, torch.get_rng_state())


def test_an_own_step_sees_every_example_and_no_batch_of_one():
    sizes = []
    settings = TrainingSettings(epochs=1, batch_size=2)
    train(linear(2), blobs(7), settings, lambda _model, _optimiser, x, _y: sizes.append(len(x)))
    assert sorted(sizes) == [2, 2, 3]


def test_names_why_training_failed():
    with pytest.raises(TrainingError, match="diverged"):
        train(build_network("mlp", (4,), 2, 0), blobs(), TrainingSettings(learning_rate=1e30))
    with pytest.raises(TrainingError, match=r"does not take inputs of shape \(4,\)"):
        train(nn.Linear(5, 2), blobs(), TrainingSettings())
    with pytest.raises(TrainingError, match="tells 2 classes apart; the data has 3"):
        train(linear(2), Examples(blobs().x, blobs().y * 2), TrainingSettings())


@pytest.mark.parametrize(
    ("name", "parameters"), [("mlp", 52_650), ("lenet", 61_706), ("tclearn", 1_199_882)]
)
def test_stock_networks_have_their_published_sizes(name, parameters):
    module = build_network(name, (1, 28, 28), 10, seed=0)
    assert sum(parameter.numel() for parameter in module.parameters()) == parameters


def test_bad_weights_are_refused_and_change_nothing():
    module = linear(2)
    before, state = dump_weights(module), module.state_dict()
    bad = {
        "not a safetensors file": b"nonsense",
        "another model's": dump_weights(nn.Linear(4, 2)),
        "of shape": dump_weights(linear(3)),
        "NaN": safetensors.torch.save({**state, "0.bias": torch.full((2,), torch.nan)}),
        "format version '2'": safetensors.torch.save(state, {"format_version": "2"}),
    }
    for message, data in bad.items():
        with pytest.raises(InvalidWeights, match=message):
            load_weights(module, data)
    assert dump_weights(module) == before


def test_what_is_left_open_follows_a_tables_size_and_stays_open_when_stored():
    stored = TrainingSettings(batch_size=64).model_dump_json()
    small, large = (TrainingSettings.model_validate_json(stored).for_rows(n) for n in (100, 10**6))
    assert (small.epochs, small.batch_size, small.weight_decay) == (10, 64, 0.01)
    assert (large.epochs, large.batch_size, large.weight_decay) == (2, 64, pytest.approx(0.0002))
    assert TrainingSettings().for_rows(10**6).batch_size == 2000
    given = TrainingSettings(epochs=2, weight_decay=0).for_rows(100)
    assert (given.epochs, given.weight_decay) == (2, 0)


@pytest.mark.parametrize(
    ("rows", "events", "epochs"),
    [(1, 0, 10), (100, 0, 3), (100, 20, 3), (100, 100, 8), (200, 200, 4), (10**6, 10**6, 2)],
)
def test_survival_gets_fewer_epochs_the_fewer_events_it_has(rows, events, epochs):
    assert TrainingSettings().for_survival(rows, events).for_rows(rows).epochs == epochs
    assert TrainingSettings(epochs=7).for_survival(rows, events).epochs == 7
    shared = TrainingSettings().for_shared_outcome(rows)
    assert shared.for_survival(rows, events) == shared


def test_survival_is_not_learnt_by_heart():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2400, 20)).astype(np.float32)
    times, ends = rng.exponential(np.exp(-x[:, 0])), rng.uniform(0, 0.5, len(x))
    y = np.column_stack([np.minimum(times, ends), times < ends]).astype(np.float32)
    own = Examples(x[:400], y[:400], TaskKind.SURVIVAL)

    def agreement_with_true_risks(settings):
        module = build_network("mlp", (20,), 1, seed=0)
        for _ in range(5):
            train_or_undo(module, own, settings)
        with torch.no_grad():
            return np.corrcoef(module(torch.from_numpy(x[400:]))[:, 0], x[400:, 0])[0, 1]

    usual = TrainingSettings().for_rows(len(own))
    assert agreement_with_true_risks(TrainingSettings()) > agreement_with_true_risks(usual) + 0.1
