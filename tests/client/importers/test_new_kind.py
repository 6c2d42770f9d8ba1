"""A new kind of layer takes one class and one importer's rule, and nothing else."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from torch import nn

from covey.client import api
from covey.client.importers.torch_calls import CALLS
from covey.prover.constraints.relations import total
from covey.prover.layers.base import ByteLayer, Quantised
from covey.prover.network import text
from tests.client.importers import zoo


def test_a_new_kind_is_imported_quantised_described_stored_and_proved(srs, monkeypatch, request):
    @dataclass(frozen=True, kw_only=True)
    class Mirror(ByteLayer):
        kind: Literal["mirror"] = "mirror"

        def output_zero_point(self, source_zero_point):
            return 255 - source_zero_point

        def output_shape(self, source):
            return source

        def apply(self, source):
            return 255 - source

        def constrain(self, builder, source, output, cell):
            builder.require("mirrored", cell, total(source[cell]), total((output - 255)[cell]))

        def floats(self, sources, neurons):
            return -sources[0]

        def quantise(self, target):
            return Quantised(target.source_scales[0])

    monkeypatch.setitem(CALLS, "neg", lambda graph, x: graph.apply(Mirror(sources=(0,)), x))
    text._parser.cache_clear()
    request.addfinalizer(text._parser.cache_clear)

    def make():
        parts = {"first": nn.Linear(9, 6), "head": nn.Linear(6, 3, bias=False)}
        return zoo.Written(lambda net, x: net.head(-net.first(x).relu()), **parts), zoo.TABLE

    module, x = zoo.build(make)
    model = api.Model.from_module(module, x.shape[1:])
    assert [layer.kind for layer in api.inspect(model).layers] == ["dense, relu", "mirror", "dense"]
    opening = api.commit(model, x, srs, batch_size=8)
    proof = api.Proof.decode(api.prove(opening, x[:8], srs).encode())
    expected = zoo.outputs_of(module, x[:8]).argmax(axis=1)
    assert len(np.unique(expected)) > 1
    assert api.verify(proof, x[:8], srs, opening.commitment).predictions == expected.tolist()
