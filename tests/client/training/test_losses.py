import numpy as np
import pytest
import torch
from torch import nn

from covey.client.data.examples import Examples
from covey.client.training.evaluate import example_losses, float_outputs
from covey.client.training.loss import TrainingError, loss_of
from covey.client.training.networks import build_network
from covey.client.training.privacy import PrivateTraining
from covey.client.training.privacy_settings import PrivacySettings
from covey.client.training.settings import TrainingSettings
from covey.client.training.train import train
from covey.prover.tallies.counting import measure
from covey.prover.tallies.task import Task, TaskKind

LEARNABLE = {Task("labels", 3): 0.9, Task("number"): 0.7, Task("survival"): 0.75}


def examples_of(task, seed, count=600):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((count, 5), np.float32)
    signal = x[:, 0] - x[:, 1] + 0.3 * rng.standard_normal(count)
    times, ends = rng.exponential(np.exp(-signal)), rng.exponential(2, count)
    y = {
        "labels": x[:, :3] > [0, 1, -1],
        "number": signal / signal.std(),
        "survival": np.column_stack([np.minimum(times, ends).round(1), times < ends]),
    }[task.kind]
    return Examples(x, task.checked(y), task.kind)


def score(module, task):
    tests = examples_of(task, 9)
    return measure(task, float_outputs(module, tests.x, task.kind), tests.y)[task.metrics[0]]


@pytest.mark.parametrize("is_private", [False, True])
@pytest.mark.parametrize("task", LEARNABLE, ids=lambda task: task.kind)
def test_training_learns_each_task(task, is_private):
    module, examples = build_network("mlp", (5,), task.size, seed=0), examples_of(task, 0)
    before, settings = example_losses(module, examples), TrainingSettings(epochs=4)
    if is_private:
        privacy = PrivateTraining(PrivacySettings(epsilon=8, delta=1e-5), settings.epochs)
        privacy.rng = np.random.default_rng(0)
        privacy.check(module, examples)
        assert privacy.train(module, examples, settings)
    else:
        train(module, examples, settings)
    assert score(module, task) > LEARNABLE[task]
    assert before.shape == (len(examples),)
    assert 0 <= example_losses(module, examples).mean() < before.mean()


@pytest.mark.parametrize("event_rate", [0, 0.6, 1])
def test_the_survival_losses_add_up_to_the_partial_likelihood(event_rate):
    rng = np.random.default_rng(0)
    y = torch.tensor(np.column_stack([rng.integers(6, size=40), rng.random(40) < event_rate]) * 1.0)
    risks = torch.tensor(rng.normal(500, 2, (40, 1)), requires_grad=True)
    plain = sum(
        event * (risks[y[:, 0] >= time].logsumexp(0) - risk)
        for risk, (time, event) in zip(risks, y, strict=True)
    ).sum()
    found = loss_of(TaskKind.SURVIVAL)(risks, y).mean() * y[:, 1].sum()
    torch.testing.assert_close(found, plain)
    torch.testing.assert_close(*(torch.autograd.grad(one, risks) for one in (found, plain)))


@pytest.mark.parametrize("follow_up", [0.2, 5])
def test_survival_losses_pair_up_like_independent_ones(follow_up):
    rng, statistics = np.random.default_rng(0), []
    for _ in range(1000):
        truth, *errors = rng.standard_normal((3, 100))
        times, ends = rng.exponential(np.exp(-truth)), rng.exponential(follow_up, 100)
        y = torch.tensor(np.column_stack([np.minimum(times, ends), times < ends]))
        risks = (torch.tensor(truth + error / 4)[:, None] for error in errors)
        gains = torch.sub(*(loss_of(TaskKind.SURVIVAL)(one, y) for one in risks))
        statistics.append(float(gains.mean() / gains.std()) * 10)
    assert np.std(statistics) == pytest.approx(1, abs=0.1)


def test_a_sigmoid_after_several_labels_changes_no_loss():
    examples, layer = examples_of(Task("labels", 3), 0), nn.Linear(5, 3)
    ended = example_losses(nn.Sequential(layer, nn.Sigmoid()), examples)
    np.testing.assert_allclose(ended, example_losses(layer, examples), atol=1e-5)


@pytest.mark.parametrize(
    ("task", "module", "message"),
    [
        (Task("number"), nn.Linear(5, 2), "has 2 outputs; the task number needs 1"),
        (Task("labels", 3), nn.Linear(5, 1), "has 1 outputs; the task labels needs 3"),
        (Task("number"), nn.Sequential(nn.Linear(5, 1), nn.Sigmoid()), "remove the model's last"),
        (Task("labels", 3), nn.Sequential(nn.Linear(5, 3), nn.LogSoftmax(1)), "remove the model"),
    ],
)
def test_a_model_for_another_task_is_refused(task, module, message):
    examples = examples_of(task, 0)
    with pytest.raises(TrainingError, match=message):
        train(module, examples, TrainingSettings())
    with pytest.raises(TrainingError, match=message):
        PrivateTraining(PrivacySettings(epsilon=8, delta=1e-5), 1).check(module, examples)
