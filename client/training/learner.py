"""A party's learning, apart from chain and network. Real parties and simulated ones both run it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from covey.client.data.examples import Examples
from covey.client.importers.torch_module import trace_module
from covey.client.training.divergence import train_or_undo
from covey.client.training.settings import TrainingSettings
from covey.client.training.train import TrainingStep, training_loss
from covey.client.training.weights import assign_weights, dump_tensors, load_tensors
from covey.coalition.merge.batch import RevealedBatch, merge_metric
from covey.coalition.merge.mean import look_ahead
from covey.coalition.merge.merge import merge
from covey.coalition.merge.offers import Fallbacks, MergeOutcome, Offer, Standing, by_layer
from covey.coalition.merge.settings import MergeSettings
from covey.coalition.merge.thresholds import with_even_thresholds
from covey.prover.layers.input import Input
from covey.prover.network.dequantise import dequantise_neurons
from covey.prover.network.float_model import FloatModel
from covey.prover.network.model import IntegerModel, Multipliers
from covey.prover.network.quantise import quantise
from covey.prover.tallies.counting import Tally
from covey.prover.tallies.task import Metric, Task

if TYPE_CHECKING:
    from covey.client.training.privacy import PrivateTraining

_CALIBRATION_INPUTS = 256


@dataclass(frozen=True)
class Received:
    """A peer's proved tallies and public scales, and its verified neurons by number."""

    tallies: Mapping[Metric, Tally]
    multipliers: Multipliers
    scales: tuple[float, ...]
    rows: Mapping[int, NDArray[np.uint8]]


class Learner:
    """A party's model. Each round calls `train`, `quantise` and `merge`, but the closing one

    only quantises.

    `frozen_layers` says, for each linear layer, whether its weights are frozen.
    """

    def __init__(
        self,
        module: nn.Module,
        encoding: Input,
        examples: Examples,
        training: TrainingSettings,
        merging: MergeSettings,
        step: TrainingStep | None = None,
        privacy: "PrivateTraining | None" = None,
    ) -> None:
        if privacy is not None:
            privacy.check(module, examples, step)
        self.module = module.eval()
        self.examples = examples
        self._traced = trace_module(module, encoding, examples.inputs.shape[1:])
        self.architecture = self._traced.architecture
        self.frozen_layers = self._traced.frozen_layers(module)
        self._initial = self.float_model()
        self._training, self._merging, self._step = training, merging, step
        self._privacy = privacy
        # Scales are public, so under a privacy budget they are calibrated on public inputs alone.
        self._public_inputs = None if privacy is None else _uniform_inputs(encoding)
        # The model before this round's training, and the result of its merge if there was one.
        self._merges: dict[str, FloatModel] = {}

    def train(self) -> None:
        """Train for one round. Training that diverges is undone, and the log says so."""
        earlier, latest = self._merges.get("earlier"), self._merges.get("latest")
        self._merges = {"earlier": latest or self.float_model()}
        if latest:
            self.adopt(look_ahead(earlier or latest, latest, self._merging.momentum))
        train_or_undo(self.module, self.examples, self._training, self._step, self._privacy)

    def loss(self) -> float:
        return training_loss(self.module, self.examples, self._training)

    def float_model(self) -> FloatModel:
        return self._traced.read(self.module)

    def adopt(self, model: FloatModel) -> None:
        self._traced.write(self.module, model)

    def quantise(self) -> IntegerModel:
        return quantise(self.float_model(), self.calibration())

    def calibration(self) -> NDArray[np.float32]:
        inputs = self.examples.inputs if self._public_inputs is None else self._public_inputs
        return inputs[:: -(-len(inputs) // _CALIBRATION_INPUTS)]

    def merge(
        self, task: Task, batch: NDArray[np.uint8], labels: NDArray[Any], peers: Sequence[Received]
    ) -> MergeOutcome:
        """Merge the peers' neurons into the model. Call it in a round without peers too."""
        revealed = RevealedBatch(task, self.architecture.input.decode(batch), task.checked(labels))
        offers = [self._offer_from(peer, task) for peer in peers]
        own, fallbacks = self.float_model(), Fallbacks(self._initial, self._merges.get("earlier"))
        outcome = merge(own, offers, revealed, self._merging, fallbacks)
        if self._privacy is not None:
            self._public_inputs = revealed.x[:_CALIBRATION_INPUTS]
        if outcome.model is own:
            return outcome
        model = outcome.model
        if earlier := fallbacks.previous:
            # A leap, as in the first round, is no trend: momentum would overshoot.
            self._merges["earlier"] = look_ahead(earlier, model, outcome.leap - 1)
        if self._merging.rule == "robust":
            # Training goes on from the merge itself, so the thresholds never reach a peer.
            self._merges["latest"] = model
            if self._training.balance_classes:
                model = with_even_thresholds(model, revealed)
        self.adopt(model)
        return outcome

    def _offer_from(self, peer: Received, task: Task) -> Offer:
        architecture, numbers = self.architecture, np.array(sorted(peer.rows), np.int64)
        cells = iter(peer.rows[number] for number in numbers.tolist())
        ones = (1.0,) * len(architecture.shapes)
        indices, rows = by_layer(architecture, numbers), []
        for layer, chosen in enumerate(indices):
            sent = list(islice(cells, len(chosen)))
            if sent and not self.frozen_layers[layer]:
                rows.append(
                    dequantise_neurons(architecture, peer.multipliers, ones, layer, np.stack(sent))
                )
            else:
                indices[layer] = chosen[:0]
                rows.append(self._initial.neurons[layer][:0])
        standing = Standing.of(peer.tallies[merge_metric(task)])
        return Offer(standing, peer.multipliers, peer.scales, tuple(indices), tuple(rows))

    def snapshot(self) -> bytes:
        """All that `restore` needs to carry on from here."""
        tensors = {f"module/{name}": tensor for name, tensor in self.module.state_dict().items()}
        for name, model in self._merges.items():
            for layer, rows in enumerate(model.neurons):
                tensors[f"{name}/{layer}"] = torch.from_numpy(rows)
        if self._public_inputs is not None:
            tensors["public/inputs"] = torch.from_numpy(self._public_inputs)
        return dump_tensors(tensors)

    def restore(self, snapshot: bytes) -> None:
        groups: dict[str, dict[str, torch.Tensor]] = {}
        for key, tensor in load_tensors(snapshot).items():
            group, _, name = key.partition("/")
            groups.setdefault(group, {})[name] = tensor
        assign_weights(self.module, groups.pop("module", {}))
        if (public := groups.pop("public", None)) and self._privacy is not None:
            self._public_inputs = public["inputs"].numpy()
        self._merges = {
            name: FloatModel(
                self.architecture, tuple(rows[str(layer)].numpy() for layer in range(len(rows)))
            )
            for name, rows in groups.items()
        }


def _uniform_inputs(encoding: Input) -> NDArray[np.float32]:
    shape = (_CALIBRATION_INPUTS, *encoding.shape)
    return encoding.decode(np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8))
