"""One round of a member's local training."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn.utils import get_total_norm
from torch.optim import SGD, Adadelta, Adam, Optimizer
from torch.optim.sgd import sgd

from covey.client.data.examples import Examples
from covey.client.importers.torch_module import is_frozen
from covey.client.training.loss import (
    Diverged,
    check_outputs,
    label_tensor,
    local_prior,
    logits_for,
    loss_of,
)
from covey.client.training.settings import TrainingSettings
from covey.client.training.whitening import whitened_gradients

_SAMPLED_EXAMPLES = 128

TrainingStep = Callable[[nn.Module, Optimizer, Tensor, Tensor], object]
_Update = Callable[[Tensor, Tensor], object]
_BatchLoss = Callable[[Tensor, Tensor], Tensor]


def train(
    module: nn.Module,
    examples: Examples,
    settings: TrainingSettings,
    step: TrainingStep | None = None,
    seed: int | None = None,
) -> None:
    """Train in place. `step(module, optimiser, x, y)` replaces the update on one mini-batch.

    The seed orders the examples and hides nothing. It defaults to a checksum of the weights, so a
    restarted party, or a simulated one, trains to the same result.
    """
    seed = _checksum(module) if seed is None else seed
    x, y = examples.inputs, label_tensor(examples)
    if len(x.shape) == 2:
        settings = settings.for_rows(len(examples))
    # The loss is prepared first, since it tries the model on examples that are on the CPU.
    prepare = (
        partial(_own_update, step) if step else partial(_descent, _loss(module, examples, settings))
    )
    whitening = whitened_gradients(module, x) if settings.whiten else nullcontext()
    with on_best_device(module) as device, seeded(seed, device), whitening:
        update = prepare(module, settings)
        module.train()
        for layer in filter(is_frozen, module.modules()):
            layer.training = False  # or a frozen batch norm would still update its statistics
        for _ in range(settings.epochs):
            for batch in _mini_batches(len(examples), settings.batch_size):
                update(torch.from_numpy(x[batch.numpy()]).to(device), y[batch].to(device))
        module.zero_grad()
    module.eval()
    if not all(bool(parameter.detach().sum().isfinite()) for parameter in module.parameters()):
        raise Diverged("training diverged: weights are not finite; lower the learning rate")


def training_loss(module: nn.Module, examples: Examples, settings: TrainingSettings) -> float:
    """The loss that `train` minimises, on a fixed sample of the examples."""
    x, y = examples.inputs, label_tensor(examples)
    loss = _loss(module, examples, settings)
    stride = -(-len(examples) // _SAMPLED_EXAMPLES)
    with torch.no_grad():
        return float(loss(torch.from_numpy(x[::stride]), y[::stride]))


def check_model(module: nn.Module, examples: Examples) -> None:
    """Refuse a model whose inputs or outputs do not fit the examples' task."""
    _loss(module, examples, TrainingSettings())


def make_optimiser(module: nn.Module, settings: TrainingSettings) -> Optimizer:
    parameters = [parameter for parameter in module.parameters() if parameter.requires_grad]
    rate, decay = settings.learning_rate, settings.weight_decay
    if settings.optimiser == "adam":
        return Adam(parameters, rate, weight_decay=decay, fused=True)
    if settings.optimiser == "adadelta":
        # Keras's constants, which the TCLearn thesis trained with.
        return Adadelta(parameters, rate, rho=0.95, eps=1e-7, weight_decay=decay)
    return SGD(parameters, rate, settings.momentum, weight_decay=decay, fused=True)


@contextmanager
def on_best_device(module: nn.Module) -> Iterator[torch.device]:
    """Keep the model on a GPU, where torch finds one, for the length of the block."""
    device = torch.accelerator.current_accelerator() if torch.accelerator.is_available() else None
    if device is None:
        yield torch.device("cpu")
        return
    try:
        module.to(device)
        yield device
    finally:
        module.cpu()


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed torch inside the block, and leave the caller's random state as it was."""
    with torch.random.fork_rng(devices=[]):
        if device is None or device.type == "cpu":
            torch.default_generator.manual_seed(seed)
        else:
            torch.manual_seed(seed)
        yield


def _checksum(module: nn.Module) -> int:
    checksum = 0
    for parameter in module.parameters():
        checksum = zlib.crc32(parameter.detach().cpu().float().numpy().tobytes(), checksum)
    return checksum


def _mini_batches(count: int, size: int) -> list[Tensor]:
    """Batches of near-equal size: a last one of a few examples would jolt the final weights."""
    return list(torch.randperm(count).tensor_split(max(1, min(-(-count // size), count // 2))))


def _loss(module: nn.Module, examples: Examples, settings: TrainingSettings) -> _BatchLoss:
    x, y, kind = torch.from_numpy(examples.inputs[:2]), label_tensor(examples), examples.kind
    logits, losses = logits_for(module, x, kind), loss_of(kind)
    with torch.no_grad():
        outputs = logits(module.eval()(x[:1])).shape[1]
    check_outputs(kind, outputs, y)
    prior = local_prior(kind, outputs, y) if settings.balance_classes else torch.zeros(outputs)

    def loss(inputs: Tensor, labels: Tensor) -> Tensor:
        return losses(logits(module(inputs)) + prior.to(inputs.device), labels).mean()

    return loss


def _own_update(step: TrainingStep, module: nn.Module, settings: TrainingSettings) -> _Update:
    return partial(step, module, make_optimiser(module, settings))


def _descent(loss: _BatchLoss, module: nn.Module, settings: TrainingSettings) -> _Update:
    parameters = [parameter for parameter in module.parameters() if parameter.requires_grad]
    if settings.optimiser == "sgd":
        apply_gradients = _sgd_step(parameters, settings)
    else:
        apply_gradients = make_optimiser(module, settings).step

    def update(inputs: Tensor, labels: Tensor) -> None:
        for parameter in parameters:
            parameter.grad = None
        torch.autograd.backward(loss(inputs, labels))
        apply_gradients()

    return update


def _sgd_step(parameters: Sequence[Tensor], settings: TrainingSettings) -> Callable[[], object]:
    """SGD with clipped gradients. torch's class takes a second to import, and slows small steps."""
    velocities = [torch.zeros_like(parameter) for parameter in parameters]

    @torch.no_grad()
    def step() -> None:
        used = [place for place, parameter in enumerate(parameters) if parameter.grad is not None]
        gradients = [cast("Tensor", parameters[place].grad) for place in used]
        # One long step can switch most ReLUs off for good.
        limit = settings.max_gradient_norm
        excess = (get_total_norm(gradients, foreach=True) / limit).clamp_min(1) if limit else None
        sgd(
            [parameters[place] for place in used],
            gradients,
            [velocities[place] if settings.momentum else None for place in used],
            fused=True,
            grad_scale=None if excess is None else excess.float(),
            lr=settings.learning_rate,
            momentum=settings.momentum,
            weight_decay=settings.weight_decay,
            dampening=0,
            nesterov=False,
            maximize=False,
        )

    return step
