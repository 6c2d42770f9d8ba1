"""Small models with today's layers, as torch and transformers write them."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from tests.client.importers import zoo
from tests.client.importers.zoo import IMAGE, TABLE, Written

VOCABULARY, TOKENS = 300, 6


def dense_block():
    def forward(net, x):
        features = [net.stem(x)]
        for layer in net.layers:
            features.append(layer(torch.cat(features, 1)))
        return net.head(net.norm(torch.cat(features, 1)).relu().mean((2, 3)))

    layers = nn.ModuleList(
        nn.Sequential(nn.BatchNorm2d(width), nn.ReLU(), nn.Conv2d(width, 2, 3, padding=1))
        for width in (4, 6, 8)
    )
    parts = {"stem": nn.Conv2d(3, 4, 3, 2), "norm": nn.BatchNorm2d(10), "head": nn.Linear(10, 4)}
    return Written(forward, layers=layers, **parts), IMAGE


def squeeze_and_excite():
    def forward(net, x):
        x = net.stem(x)
        y = net.wide(x)
        y = y * net.gate(y.mean((2, 3), keepdim=True)).expand_as(y)
        return net.head((x + net.narrow(y)).flatten(1))

    depthwise = nn.Conv2d(8, 8, 3, padding=1, groups=8, bias=False)
    parts = {
        "stem": nn.Conv2d(3, 4, 3, 3),
        "wide": nn.Sequential(nn.Conv2d(4, 8, 1), nn.SiLU(), depthwise, nn.BatchNorm2d(8)),
        "gate": nn.Sequential(nn.Conv2d(8, 2, 1), nn.Hardswish(), nn.Conv2d(2, 8, 1), nn.Sigmoid()),
    }
    return Written(forward, narrow=nn.Conv2d(8, 4, 1), head=nn.Linear(48, 3), **parts), IMAGE


def shuffled():
    """ShuffleNet takes one half of the shuffled channels, which is a half of each group."""

    def forward(net, x):
        x = net.stem(x)
        kept, changed = x.unflatten(1, (2, 4)).transpose(1, 2).flatten(1, 2).chunk(2, 1)
        return net.head(torch.cat([kept, net.branch(changed).relu()], 1).mean((2, 3)))

    parts = {"stem": nn.Conv2d(3, 8, 3, 3), "branch": nn.Conv2d(4, 4, 1), "head": nn.Linear(8, 3)}
    return Written(forward, **parts), IMAGE


def norms():
    first = nn.Conv2d(3, 6, 3, 2), nn.GroupNorm(3, 6), nn.PReLU(6), nn.BatchNorm2d(6)
    second = nn.Conv2d(6, 4, 2, groups=2), nn.InstanceNorm2d(4), nn.Flatten(), nn.Linear(64, 8)
    return nn.Sequential(*first, *second, nn.RMSNorm(8, 1e-6), nn.PReLU(), nn.Linear(8, 3)), IMAGE


def pixels_last():
    def forward(net, x):
        x = net.stem(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        x = x + net.mix(net.norm(x)).relu()
        return net.head(x[:, ::2, 1:].mean((1, 2)))

    parts = {"stem": nn.Conv2d(3, 4, 3), "norm": nn.LayerNorm(4), "mix": nn.Linear(4, 4)}
    return Written(forward, head=nn.Linear(4, 3), **parts), (7, 6, 3)


def gated():
    def forward(net, x):
        value, gate = net.both(x).chunk(2, dim=-1)
        x = value * functional.softplus(gate)
        x = x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)
        return net.head(x)

    return Written(forward, both=nn.Linear(9, 12), head=nn.Linear(6, 3)), TABLE


def patches():
    def forward(net, x):
        x = net.embed(x).flatten(2).transpose(1, 2)
        x = torch.cat([net.token.expand(len(x), -1, -1), x], 1) + net.places
        return net.head(net.blocks(x)[:, 0])

    block = nn.TransformerEncoderLayer(8, 2, 12, activation="gelu", batch_first=True)
    parts = {
        "token": nn.Parameter(torch.randn(1, 1, 8)),
        "places": nn.Parameter(torch.randn(1, 7, 8)),
        "blocks": nn.TransformerEncoder(block, 2, enable_nested_tensor=False),
    }
    return Written(forward, embed=nn.Conv2d(3, 8, 4, 4), head=nn.Linear(8, 3), **parts), IMAGE


def padded_text():
    """Tokens first, as torch's default has it, with 0 for padding."""

    def forward(net, x):
        ids = x.long()
        x = net.words(ids) + net.places(torch.arange(ids.shape[1]))
        return net.head(net.block(x.transpose(0, 1), src_key_padding_mask=ids == 0)[0])

    parts = {"words": nn.Embedding(VOCABULARY, 8), "places": nn.Embedding(10, 8)}
    block = nn.TransformerEncoderLayer(8, 2, 12, norm_first=True)
    return Written(forward, block=block, head=nn.Linear(8, 3), **parts), (TOKENS,)


def spelled_attention():
    def forward(net, x):
        query, key, value = net.fused(x).reshape(len(x), 5, 3, 2, 4).permute(2, 0, 3, 1, 4)
        scores = (query * 0.5 @ key.transpose(-2, -1)).masked_fill(net.later, -torch.inf)
        x = (scores.softmax(-1) @ value).transpose(1, 2).flatten(2)
        centred = x - x.mean(-1, keepdim=True)
        x = centred / ((centred * centred).mean(-1, keepdim=True) + 1e-5).sqrt()
        return net.head(x.mean(1))

    parts = {"fused": nn.Linear(4, 24), "later": torch.ones(5, 5).triu(1).bool()}
    return Written(forward, head=nn.Linear(8, 3), **parts), (5, 4)


def _text_model(kind, config, rows, **settings):
    import transformers

    config = getattr(transformers, config)(vocab_size=VOCABULARY, initializer_range=0.4, **settings)
    return getattr(transformers, kind)(config), (*rows, TOKENS)


def distilbert():
    sizes = {"dim": 8, "hidden_dim": 12, "n_heads": 2, "n_layers": 2, "num_labels": 3}
    return _text_model("DistilBertForSequenceClassification", "DistilBertConfig", [2], **sizes)


def federated_distilbert():
    """A federation gives its model one tensor of floats."""
    inner, shape = distilbert()
    return Written(lambda net, x: net.inner(*x.long().unbind(1)).logits, inner=inner), shape


def bert():
    sizes = {"hidden_size": 8, "intermediate_size": 12, "num_attention_heads": 2}
    settings = {"num_hidden_layers": 1, "attn_implementation": "eager", **sizes}
    return _text_model("BertForSequenceClassification", "BertConfig", [3], **settings)


def gpt2():
    sizes = {"n_embd": 8, "n_head": 2, "n_layer": 2, "bos_token_id": 1, "eos_token_id": 1}
    return _text_model("GPT2LMHeadModel", "GPT2Config", [], tie_word_embeddings=False, **sizes)


def dinov2(image_size=8):
    import transformers

    sizes = {"hidden_size": 8, "num_attention_heads": 2, "num_hidden_layers": 1, "patch_size": 4}
    config = transformers.Dinov2Config(image_size=image_size, initializer_range=0.4, **sizes)
    return transformers.Dinov2ForImageClassification(config), (3, 8, 8)


OF_TORCH = [
    *(dense_block, squeeze_and_excite, shuffled, norms, pixels_last),
    *(gated, patches, padded_text, spelled_attention),
]
OF_TRANSFORMERS = [distilbert, bert, gpt2, dinov2]


def build(make, seed=0):
    """The module with gains and biases that are not the defaults, and inputs for it."""
    module, x = zoo.build(make, seed)
    with torch.no_grad():
        for parameter in module.parameters():
            parameter.add_(0.1 * torch.randn_like(parameter))
    if x.shape[-1] == TOKENS:
        random = np.random.default_rng(0)
        is_kept = np.arange(TOKENS) < random.integers(2, TOKENS + 1, (len(x), 1))
        ids = random.integers(1, VOCABULARY, is_kept.shape) * is_kept
        rows = np.stack([ids, is_kept, ids % 2], axis=1)
        x = ids if x.ndim == 2 else rows[:, : x.shape[1]]
    return module, x


def outputs_of(module, x):
    x = torch.from_numpy(x)
    with torch.no_grad():
        if x.ndim == 3 and hasattr(module, "config"):
            names = "input_ids", "attention_mask", "token_type_ids"
            output = module(**dict(zip(names, x.unbind(1), strict=False)))
        else:
            output = module(x)
    logits = getattr(output, "logits", output).numpy()
    return logits[:, -1] if logits.ndim == 3 else logits
