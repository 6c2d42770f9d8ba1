import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from covey.client.importers.operations import InvalidModel, UnsupportedOperation
from covey.client.importers.torch_module import trace_module
from covey.prover.layers.base import InvalidNetwork
from covey.prover.network.dequantise import dequantise
from covey.prover.network.encoding import encoding_for_range
from covey.prover.network.float_model import FloatModel
from covey.prover.network.inference import result, run
from covey.prover.network.quantise import quantise
from tests.client.importers import zoo

each_module = pytest.mark.parametrize("make", zoo.ZOO)


def trace(module, shape):
    return trace_module(module, encoding_for_range(shape, -4, 4), shape)


@each_module
def test_computes_what_the_module_does(make):
    module, x = zoo.build(make)
    zoo.assert_same_function(
        trace(module, x.shape[1:]).read(module).logits(x), zoo.outputs_of(module, x)
    )


@each_module
def test_architecture_does_not_depend_on_the_weights(make):
    (first, x), (second, _) = zoo.build(make, 1), zoo.build(make, 2)
    assert trace(first, x.shape[1:]).architecture == trace(second, x.shape[1:]).architecture


@each_module
def test_integers_stay_close_to_the_floats(make):
    module, x = zoo.build(make)
    floats = trace(module, x.shape[1:]).read(module)
    architecture, integers = floats.architecture, quantise(floats, x)
    last = architecture.last
    sums = result(architecture, last, run(integers, architecture.input.encode(x))[last]).T
    expected = floats.logits(x)
    assert np.abs(sums * integers.scales[last] - expected).mean() < 0.05 * np.abs(expected).mean()
    assert np.abs(dequantise(integers).logits(x) - expected).mean() < 0.02 * np.abs(expected).mean()


@each_module
def test_takes_merged_neurons_and_keeps_its_own_statistics(make):
    (own, x), (peer, _) = zoo.build(make, 1), zoo.build(make, 2)
    traced = trace(own, x.shape[1:])
    pairs = zip(traced.read(own).neurons, traced.read(peer).neurons, strict=True)
    merged = FloatModel(traced.architecture, tuple((a + b) / 2 for a, b in pairs))
    variances = {name: found.clone() for name, found in own.named_buffers() if "var" in name}
    traced.write(own, merged)
    zoo.assert_same_function(merged.logits(x), zoo.outputs_of(own, x))
    assert all(torch.equal(own.get_buffer(name), found) for name, found in variances.items())


def test_writing_its_own_neurons_changes_nothing():
    module, x = zoo.build(zoo.residual)
    traced, before = trace(module, x.shape[1:]), [found.clone() for found in module.parameters()]
    traced.write(module, traced.read(module))
    assert all(
        torch.allclose(a, b, atol=1e-5) for a, b in zip(before, module.parameters(), strict=True)
    )


def test_a_gain_of_zero_takes_a_peers_neuron():
    (own, x), (peer, _) = zoo.build(zoo.residual, 1), zoo.build(zoo.residual, 2)
    nn.init.zeros_(own.block[2][1].weight)
    traced = trace(own, x.shape[1:])
    traced.write(own, traced.read(peer))
    assert np.allclose(zoo.outputs_of(own, x), zoo.outputs_of(peer, x), atol=1e-4)
    assert own.block[2][0].weight.abs().max() < 1


def test_fuses_relu_pooling_and_batch_norm_into_the_neurons():
    def kinds(make):
        module, x = zoo.build(make)
        return [layer.kind for layer in trace(module, x.shape[1:]).architecture.layers]

    assert kinds(zoo.tutorial) == ["linear", "max_pool", "linear", "linear"]
    assert kinds(zoo.late_batch_norm) == ["linear", "linear", "lookup", "linear"]


def test_a_range_for_each_feature_stays_only_under_dense_layers():
    encoding = encoding_for_range(zoo.TABLE, -np.arange(1, 10), np.arange(1, 10))
    assert trace_module(zoo.late_batch_norm()[0], encoding).architecture.input == encoding
    assert len(trace_module(zoo.binary()[0], encoding).architecture.input.scales) == 1


def test_tracing_leaves_mode_and_statistics_alone():
    module, _ = zoo.late_batch_norm()
    module[3].eval()
    trace(module, zoo.TABLE)
    assert [module.training, module[0].training, module[3].training] == [True, True, False]
    assert module[0].num_batches_tracked == 0


def through_a_view(net, x):
    x = net.layer(x)
    x.view(-1, 3, 3).relu_()
    return x


@pytest.mark.parametrize(
    ("forward", "cause"),
    [
        (lambda net, x: net.memory(x)[0], r"gru in memory \(GRU\) is not"),
        (lambda net, x: net.layer(x) / x, "divides by a value"),
        (lambda net, x: net.layer(x)[:, [0, 1, 5]], "not evenly spaced"),
        (lambda net, x: net.layer(x.softmax(1)), "may only end the model"),
        (lambda net, x: net.layer(x).softmax(0), "does not run over"),
        (lambda net, x: net.layer(x) if x.mean(0)[0] > 0 else x, "over the batch"),
        (lambda net, x: net.layer(x).view(-1, 3), "mixes the inputs"),
        (lambda net, x: net.layer(functional.dropout(x)), "stays on in evaluation"),
        (lambda net, x: functional.linear(x, net.layer.weight * 2), "weights are computed"),
        (through_a_view, "changed in place"),
    ],
)
def test_refuses_with_name_place_and_what_is_supported(forward, cause):
    module = zoo.Written(forward, layer=nn.Linear(9, 9), memory=nn.GRU(9, 3))
    with pytest.raises(UnsupportedOperation, match=f"{cause}.*Covey supports dense"):
        trace(module, zoo.TABLE)


def test_refuses_a_single_output_that_cannot_be_negative():
    with pytest.raises(UnsupportedOperation, match="single output must be a logit"):
        trace(nn.Sequential(nn.Linear(9, 1), nn.Hardsigmoid()), zoo.TABLE)


def test_refuses_a_module_for_other_inputs():
    with pytest.raises(InvalidModel, match=r"does not run on inputs of shape \(9,\)"):
        trace(nn.Linear(8, 2), zoo.TABLE)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_refuses_weights_that_are_not_finite(bad):
    module = nn.Linear(9, 2)
    module.bias.data[1] = bad
    with pytest.raises(InvalidNetwork, match="layer 1 hold NaN or infinity"):
        trace(module, zoo.TABLE).read(module)
