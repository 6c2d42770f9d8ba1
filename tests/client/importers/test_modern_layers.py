"""Concatenation, products, norms, embeddings and attention, through both importers."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from covey.client import api
from covey.client.data.schema import fit_schema
from covey.client.data.sources import read_data
from covey.client.data.writers import write_npz
from covey.client.importers.operations import InvalidModel
from covey.client.importers.stack import with_full_kernels
from covey.client.importers.torch_module import trace_module
from covey.prover.layers.input import Input
from covey.prover.network.encoding import as_planes
from covey.prover.network.float_model import FloatModel
from tests.client.importers import modern, zoo
from tests.client.importers.onnx_files import export, reference


def trace(module, x, **options):
    return trace_module(module, Input(shape=as_planes(x.shape[1:])), x.shape[1:], **options)


def layers_of(make):
    module, x = modern.build(make)
    return api.Model.from_module(module, x.shape[1:]).floats.architecture


@pytest.mark.parametrize("make", modern.OF_TORCH + modern.OF_TRANSFORMERS)
def test_computes_what_the_module_does(make):
    module, x = modern.build(make)
    logits = api.Model.from_module(module, x.shape[1:]).floats.logits(x)
    assert np.allclose(logits, modern.outputs_of(module, x), atol=1e-4)


@pytest.mark.parametrize("make", [*modern.OF_TORCH, modern.federated_distilbert, modern.dinov2])
def test_takes_merged_neurons(make):
    (own, x), (peer, _) = modern.build(make, 1), modern.build(make, 2)
    traced = trace(own, x)
    assert traced.architecture == trace(peer, x).architecture
    pairs = zip(traced.read(own).neurons, traced.read(peer).neurons, strict=True)
    merged = FloatModel(traced.architecture, tuple((a + b) / 2 for a, b in pairs))
    traced.write(own, merged)
    assert np.allclose(merged.logits(x), modern.outputs_of(own, x), atol=1e-4)


@pytest.mark.parametrize("make", [at for at in modern.OF_TORCH if at is not modern.norms])
def test_reads_what_torch_exports(make, tmp_path):
    module, x = modern.build(make)
    x = x.astype(np.float32)
    path = export(module, x, tmp_path / "m.onnx", dynamo=False)
    zoo.assert_same_function(api.Model.from_onnx(path).floats.logits(x[:8]), reference(path, x[:8]))


def test_a_fused_projection_becomes_three_layers_and_the_head_reads_one_token():
    architecture = layers_of(modern.gpt2)
    attention = next(layer for layer in architecture.layers if layer.kind == "attention")
    assert attention.causal
    assert [architecture.nodes[source].neurons for source in attention.sources] == [8, 8, 8]
    curves = [node for node, layer in architecture.nodes.items() if layer.kind == "curve"]
    assert [architecture.shapes[node][2] for node in curves] == [modern.TOKENS, 1]


def test_a_dense_block_extends_its_last_concatenation():
    joins = [layer for layer in layers_of(modern.dense_block).layers if layer.kind == "concatenate"]
    assert [len(layer.sources) for layer in joins] == [2, 2, 2]


def test_proves_a_sentence_with_its_mask_from_a_tokenizers_arrays(srs, tmp_path):
    module, x = modern.build(modern.distilbert)
    np.savez(path := tmp_path / "text.npz", attention_mask=x[:2, 1], input_ids=x[:2, 0])
    opening = api.commit(api.Model.from_module(module, x.shape[1:]), x, srs, batch_size=2)
    verified = api.verify(api.prove(opening, path, srs), x[:2], srs, opening.commitment)
    assert verified.predictions == modern.outputs_of(module, x[:2]).argmax(axis=1).tolist()


def test_groups_and_dilation_still_have_their_form_of_version_1(srs):
    module, x = zoo.build(zoo.odd_windows)
    model = api.Model.from_module(module, x.shape[1:])
    old = trace(module, x, full_kernels=True).read(module)
    assert (model.floats.neurons[0].shape, old.neurons[0].shape) == ((6, 7), (6, 31))
    assert {layer.kind for layer in old.architecture.layers} >= {"linear", "lookup"}
    zoo.assert_same_function(old.logits(x), zoo.outputs_of(module, x))
    assert np.array_equal(with_full_kernels(model.floats)[0], old.neurons[0])
    assert api.commit(api.Model(old, model.input_format), x, srs, batch_size=1).is_of(model)


def test_only_a_model_on_its_own_may_compute_its_weights():
    module, x = modern.build(lambda: modern.dinov2(image_size=12))
    logits = api.Model.from_module(module, x.shape[1:]).floats.logits(x)
    assert np.allclose(logits, modern.outputs_of(module, x), atol=1e-4)
    with pytest.raises(InvalidModel, match="a federation cannot merge"):
        trace(module, x)


def attending(mask_of):
    def forward(net, ids):
        x = net.words(ids)
        return net.head(functional.scaled_dot_product_attention(x, x, x, mask_of(ids))[:, 0])

    return zoo.Written(forward, words=nn.Embedding(20, 4), head=nn.Linear(4, 2))


@pytest.mark.parametrize(
    ("mask_of", "cause"),
    [
        (lambda _: torch.ones(6, 6).triu().bool(), "must be causal"),
        (lambda _: torch.arange(6.0), "adds a bias"),
        (lambda ids: (ids != 7)[:, None], "must be causal"),
        (lambda ids: (ids == 1)[:, None], "other outputs than its recorded calls"),
        (lambda ids: None if ids.max() < 2 else (ids > 0)[:, None], "other outputs"),
    ],
)
def test_refuses_a_mask_that_it_would_read_as_another(mask_of, cause):
    torch.manual_seed(0)
    with pytest.raises(InvalidModel, match=cause):
        api.Model.from_module(attending(mask_of), (6,))


def test_a_federation_leaves_a_tokenizers_arrays_unscaled(tmp_path):
    _, x = modern.build(modern.padded_text)
    np.savez(tmp_path / "a.npz", input_ids=x, attention_mask=x > 0, y=x[:, 0] % 2)
    write_npz(tmp_path / "b.npz", read_data(tmp_path / "a.npz"))
    raw = read_data(tmp_path / "b.npz")
    assert np.array_equal(fit_schema(raw).inputs(raw), np.stack([x, x > 0], axis=1))
